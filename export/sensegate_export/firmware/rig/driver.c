/* Plays samples through the library, on this machine or on an emulated Cortex-M4.
 *
 * In: an int64 stamp and the sample's floats. Or the stamp INT64_MIN, a uint32 size and that much
 * of a state, which is answered with an empty record and a flush.
 * Out: records of a uint32 size and an int64 stamp, then a hop's x and y or, with -DSENDER, a message.
 */
#include <stdio.h>

#ifdef SENDER
#include "sensegate_model_sender.h"
static sensegate_model_sender stream;
#else
#include "sensegate_model.h"
static sensegate_model stream;
#endif

#ifdef EMULATED
void count_from_here(void);
void count_to_here(void);
#else
#define count_from_here()
#define count_to_here()
#endif

static void begin_record(size_t size, int64_t t_us) {
    const uint32_t size32 = (uint32_t)size;
    fwrite(&size32, sizeof size32, 1, stdout);
    fwrite(&t_us, sizeof t_us, 1, stdout);
}

#ifdef SENDER
static void start(void) {
    sensegate_model_sender_start(&stream);
#ifdef SCORE_BAR
    stream.score_bar = SCORE_BAR;
#endif
#ifdef BLOW_G
    stream.blow_g = BLOW_G;
#endif
}

static void push(int64_t t_us, const float *sample) {
    uint8_t message[SENSEGATE_MODEL_MESSAGE_BYTES];
    size_t size;
    count_from_here();
    sensegate_model_sender_push(&stream, t_us, sample);
    while ((size = sensegate_model_sender_next(&stream, message))) {
        sensegate_model_sender_sent(&stream);
        count_to_here();
        begin_record(size, t_us);
        fwrite(message, size, 1, stdout);
        count_from_here();
    }
    count_to_here();
}

static void take_state(uint32_t size) {
    static char json[1 << 16];
    if (size) sensegate_model_sender_state(&stream, json, fread(json, 1, size % sizeof json, stdin));
}
#else
static void write_hop(void *context, const sensegate_model_hop *hop) {
    (void)context;
    count_to_here();
    begin_record(sizeof hop->x + sizeof hop->y, hop->t_us);
    fwrite(hop->x, sizeof hop->x, 1, stdout);
    fwrite(hop->y, sizeof hop->y, 1, stdout);
    count_from_here();
}

static void start(void) { sensegate_model_start(&stream, write_hop, NULL); }

static void push(int64_t t_us, const float *sample) {
    count_from_here();
    sensegate_model_push(&stream, t_us, sample);
    count_to_here();
}

static void take_state(uint32_t size) { (void)size; }
#endif

int main(void) {
    int64_t t_us;
    uint32_t size;
    float sample[SENSEGATE_MODEL_FEATURES];
    start();
    while (fread(&t_us, sizeof t_us, 1, stdin)) {
        if (t_us != INT64_MIN) {
            if (fread(sample, sizeof sample, 1, stdin)) push(t_us, sample);
        } else if (fread(&size, sizeof size, 1, stdin)) {
            take_state(size);
            begin_record(0, 0);
            fflush(stdout);
        }
    }
    return 0;
}
