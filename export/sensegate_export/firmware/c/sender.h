/* Send only what matters: run the model here, and give the gateway the seconds around anything
 * that might be an alarm, with heartbeats in between. The gateway still decides.
 *
 * Publish each message at QoS 1 to sensegate/in/<pipeline>/<device>, and pass in whatever comes on
 * sensegate/state/<pipeline>/<device>. Call everything from one task.
 */
#ifndef SENSEGATE_MODEL_SENDER_H
#define SENSEGATE_MODEL_SENDER_H

#include <stddef.h>

#include "sensegate_model.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SENSEGATE_MODEL_MESSAGE_BYTES (34 + 6 * SENSEGATE_MODEL_BLOCK)

/* One message: steps, or with no steps, a heartbeat. */
typedef struct {
    int64_t t_us; /* of the first step, or of the end of what was watched */
    float watched_s;
    int32_t steps;
    int16_t xyz[SENSEGATE_MODEL_BLOCK][3];
} sensegate_model_block;

/* What the device's incidents ask of it. */
typedef struct {
    bool stream;        /* the gateway needs every sample */
    bool asking;        /* ask the wearer "Are you OK?" */
    bool calling;       /* the contacts are being called */
    char answer_to[33]; /* the `id` for the command `ok`, while asking or calling */
} sensegate_model_prompt;

typedef struct {
    /* Yours to change after `start`. A `blow_g` of 0 streams everything. */
    float score_bar, blow_g;
    /* Yours to read. */
    sensegate_model_prompt prompt;
    sensegate_model model;

    /* Private. */
    bool started;
    int64_t last_us, burst_until_us, quiet_from_us, covered_us, heartbeat_us, changed_us;
    int32_t odd_steps;
    float previous[3];
    sensegate_model_block open;
    sensegate_model_block lead_in[SENSEGATE_MODEL_LEAD_IN_BLOCKS];
    sensegate_model_block outbox[SENSEGATE_MODEL_OUTBOX_BLOCKS];
    int32_t lead_in_first, lead_in_count, outbox_first, outbox_count;
} sensegate_model_sender;

void sensegate_model_sender_start(sensegate_model_sender *sender);

/* One sample of acceleration in m/s², with gravity. `t_us` is Unix time, or time since boot. */
void sensegate_model_sender_push(sensegate_model_sender *sender, int64_t t_us, const float xyz[3]);

/* Write the oldest waiting message and give its size, or 0 if there is none. It stays the oldest
 * until `sent` is called, so a failed publish loses nothing. Don't push between the two calls. */
size_t sensegate_model_sender_next(const sensegate_model_sender *sender,
                                   uint8_t message[SENSEGATE_MODEL_MESSAGE_BYTES]);
void sensegate_model_sender_sent(sensegate_model_sender *sender);

/* Take the device's state, as JSON. Pass a size of 0 when the broker's connection is lost. */
void sensegate_model_sender_state(sensegate_model_sender *sender, const char *json, size_t size);

#ifdef __cplusplus
}
#endif
#endif
