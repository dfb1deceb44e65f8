/* Reads what a sender needs of a device's state: `wants_samples`, `down`, and each incident's
 * `stage` and `answer_to`. It follows the nesting, so the events inside can't be taken for them. */
#include "sensegate_model_sender.h"

#include <string.h>

#define STATE_DEPTH 1
#define INCIDENT_DEPTH 3

typedef struct {
    const char *start;
    size_t size;
} text;

static bool is(text found, const char *word) {
    return found.size == strlen(word) && memcmp(found.start, word, found.size) == 0;
}

static void take_incident(sensegate_model_prompt *prompt, text stage, text answer_to) {
    const bool asking = is(stage, "asking") || is(stage, "waiting");
    const bool calling = is(stage, "needs_help");
    if ((calling || (asking && !prompt->calling)) && answer_to.size < sizeof prompt->answer_to) {
        memcpy(prompt->answer_to, answer_to.start, answer_to.size);
        prompt->answer_to[answer_to.size] = '\0';
    }
    prompt->asking |= asking;
    prompt->calling |= calling;
}

void sensegate_model_sender_state(sensegate_model_sender *sender, const char *json, size_t size) {
    const text none = {"", 0};
    text key = none, string = none, stage = none, answer_to = none;
    size_t depth = 0;
    memset(&sender->prompt, 0, sizeof sender->prompt);
    for (size_t i = 0; i < size; i++) {
        const char c = json[i];
        if (c == '"') {
            const size_t first = ++i;
            while (i < size && json[i] != '"') i += json[i] == '\\' ? 2 : 1;
            if (i >= size) return;
            string.start = json + first;
            string.size = i - first;
            if (depth == INCIDENT_DEPTH && is(key, "stage")) stage = string;
            if (depth == INCIDENT_DEPTH && is(key, "answer_to")) answer_to = string;
        } else if (c == ':' || c == ',') {
            key = c == ':' ? string : none;
        } else if (c == 't' && depth == STATE_DEPTH) {
            sender->prompt.stream |= is(key, "wants_samples") || is(key, "down");
        } else if (c == '{' || c == '[') {
            depth++;
            key = none;
        } else if ((c == '}' || c == ']') && depth && depth-- == INCIDENT_DEPTH) {
            take_incident(&sender->prompt, stage, answer_to);
            stage = answer_to = none;
        }
    }
}
