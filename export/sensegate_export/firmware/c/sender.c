/* The model's steps are cut into blocks. During a burst they go to the outbox; otherwise the last
 * few are kept as the next burst's lead-in, and heartbeats vouch for the rest. */
#include "sensegate_model_sender.h"

#include <math.h>
#include <string.h>

#define LEAD_IN SENSEGATE_MODEL_LEAD_IN_BLOCKS
#define OUTBOX SENSEGATE_MODEL_OUTBOX_BLOCKS
#define STEP_US (1e6 / SENSEGATE_MODEL_RATE_HZ)
#define LOOKAHEAD_US ((int64_t)(SENSEGATE_MODEL_LOOKAHEAD * STEP_US))
#define HEARTBEAT_US 14000000 /* a gateway allows 30 s of silence, so one may be lost */
#define MAX_WATCHED_US 300000000 /* coverage looks no further back */
#define STUCK_US 900000000       /* a sensor that hasn't changed for this long is not watching */
#define ODD_STEPS ((int32_t)(2 * SENSEGATE_MODEL_RATE_HZ))
#define GRAVITY 9.80665f
#define SCALE (GRAVITY / 2048) /* from a count to m/s², for a range of 16 g */

static int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }

static void send_until(sensegate_model_sender *s, int64_t t_us) {
    s->burst_until_us = later(s->burst_until_us, t_us);
}

/* When the outbox is full its oldest message goes, and the gateway sees that as lost coverage. */
static sensegate_model_block *append(sensegate_model_sender *s) {
    if (s->outbox_count == OUTBOX) sensegate_model_sender_sent(s);
    return &s->outbox[(s->outbox_first + s->outbox_count++) % OUTBOX];
}

/* Queue a heartbeat for the quiet stretch up to `to_us`. */
static void vouch(sensegate_model_sender *s, int64_t to_us) {
    if (to_us - later(s->covered_us, s->quiet_from_us) < (int64_t)(2 * STEP_US)) return;
    if (s->last_us - s->changed_us > STUCK_US) return;
    sensegate_model_block *beat = &s->outbox[(s->outbox_first + s->outbox_count + OUTBOX - 1) % OUTBOX];
    /* While nothing can be sent, it replaces the last one of the same stretch. */
    if (!s->outbox_count || beat->steps || beat->t_us < s->quiet_from_us) beat = append(s);
    beat->steps = 0;
    beat->t_us = s->covered_us = to_us;
    beat->watched_s = (float)(to_us - later(s->quiet_from_us, to_us - MAX_WATCHED_US)) / 1e6f;
    s->heartbeat_us = s->last_us;
}

static void close_block(sensegate_model_sender *s) {
    if (!s->open.steps) return;
    if (s->lead_in_count == LEAD_IN) {
        s->lead_in_first = (s->lead_in_first + 1) % LEAD_IN;
        s->lead_in_count--;
    }
    s->lead_in[(s->lead_in_first + s->lead_in_count++) % LEAD_IN] = s->open;
    const bool in_burst = s->prompt.stream || s->open.t_us < s->burst_until_us;
    s->open.steps = 0;
    if (!in_burst) {
        /* The model has not yet answered for the newest steps. But the first heartbeat must carry
         * the present time, since a gateway dates a clock that counts from boot by it. */
        const int64_t lag_us = s->heartbeat_us < s->covered_us ? 0 : LOOKAHEAD_US;
        if (s->last_us - s->heartbeat_us >= HEARTBEAT_US) vouch(s, s->last_us - lag_us);
        return;
    }
    vouch(s, s->lead_in[s->lead_in_first].t_us);
    for (; s->lead_in_count; s->lead_in_count--) {
        *append(s) = s->lead_in[s->lead_in_first];
        s->lead_in_first = (s->lead_in_first + 1) % LEAD_IN;
    }
    s->quiet_from_us = s->covered_us = s->heartbeat_us = s->last_us;
}

/* Steps are missing, or the clock has jumped: no block and no heartbeat may span that. */
static void begin_stretch(sensegate_model_sender *s, int64_t t_us) {
    close_block(s);
    if (s->started && t_us > s->last_us) {
        vouch(s, s->last_us - LOOKAHEAD_US);
    } else {
        s->lead_in_count = 0;
        s->burst_until_us += t_us - s->last_us;
        s->covered_us = s->changed_us = t_us;
        s->heartbeat_us = t_us - HEARTBEAT_US; /* so that the device appears at once */
    }
    s->quiet_from_us = t_us;
    s->started = true;
}

static void take_step(sensegate_model_sender *s, int64_t t_us, const float *x) {
    if (!s->started || t_us < s->last_us || t_us - s->last_us > (int64_t)(1.5 * STEP_US)) {
        begin_stretch(s, t_us);
    }
    s->last_us = t_us;
    if (!s->open.steps) s->open.t_us = t_us;
    float squares = 0, change = 0;
    for (int axis = 0; axis < 3; axis++) {
        const float counts = fmaxf(-32767, fminf(x[axis] / SCALE, 32767));
        s->open.xyz[s->open.steps][axis] = (int16_t)(counts + (counts < 0 ? -0.5f : 0.5f));
        squares += x[axis] * x[axis];
        change += fabsf(x[axis] - s->previous[axis]);
    }
    if (change > SCALE / 2) {
        memcpy(s->previous, x, sizeof s->previous);
        s->changed_us = t_us;
    }
    /* With no gravity, or in a wrong unit, the model is blind. The gateway will name the cause. */
    const float g = sqrtf(squares) / GRAVITY;
    s->odd_steps = g > 0.5f ? 0 : s->odd_steps + (s->odd_steps < ODD_STEPS);
    if (g >= s->blow_g || s->odd_steps == ODD_STEPS) send_until(s, t_us + SENSEGATE_MODEL_BLOW_TAIL_US);
    if (++s->open.steps == SENSEGATE_MODEL_BLOCK) close_block(s);
}

static void take_hop(void *sender, const sensegate_model_hop *hop) {
    sensegate_model_sender *s = sender;
    float score = 0;
    for (int32_t i = 0; i < SENSEGATE_MODEL_ANSWERS; i++) {
        score = fmaxf(score, hop->y[i][SENSEGATE_MODEL_OUTPUTS - 1]);
    }
    for (int32_t i = 0; i < SENSEGATE_MODEL_HOP; i++) {
        const int64_t t_us = hop->t_us - (int64_t)((SENSEGATE_MODEL_HOP - 1 - i) * STEP_US + 0.5);
        if (!isnan(hop->x[i][0])) take_step(s, t_us, hop->x[i]);
    }
    if (score > s->score_bar) send_until(s, hop->t_us + SENSEGATE_MODEL_SCORE_TAIL_US);
}

void sensegate_model_sender_start(sensegate_model_sender *sender) {
    memset(sender, 0, sizeof *sender);
    sender->score_bar = SENSEGATE_MODEL_SCORE_BAR;
    sender->blow_g = SENSEGATE_MODEL_BLOW_G;
    sensegate_model_start(&sender->model, take_hop, sender);
}

void sensegate_model_sender_push(sensegate_model_sender *sender, int64_t t_us, const float xyz[3]) {
    sensegate_model_push(&sender->model, t_us, xyz);
}

static uint8_t *put(uint8_t *at, uint64_t value, int bytes) {
    for (; bytes; bytes--, value >>= 8) *at++ = (uint8_t)value;
    return at;
}

static uint8_t *put_float(uint8_t *at, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return put(at, bits, 4);
}

/* The native payload's binary form. */
size_t sensegate_model_sender_next(const sensegate_model_sender *sender,
                                   uint8_t message[SENSEGATE_MODEL_MESSAGE_BYTES]) {
    if (!sender->outbox_count) return 0;
    const sensegate_model_block *block = &sender->outbox[sender->outbox_first];
    const char *channels = block->steps ? "x,y,z" : "watched_s";
    memcpy(message, block->steps ? "SG\1h" : "SG\1f", 4);
    uint8_t *at = put_float(message + 4, block->steps ? (float)SENSEGATE_MODEL_RATE_HZ : 0);
    at = put(at, block->t_us ? (uint64_t)block->t_us : 1, 8); /* 0 would mean "no stamp" */
    at = put_float(at, block->steps ? SCALE : 1);
    do *at++ = (uint8_t)*channels; while (*channels++);
    if (!block->steps) at = put_float(at, block->watched_s);
    for (int32_t step = 0; step < block->steps; step++) {
        for (int axis = 0; axis < 3; axis++) at = put(at, (uint16_t)block->xyz[step][axis], 2);
    }
    return (size_t)(at - message);
}

void sensegate_model_sender_sent(sensegate_model_sender *sender) {
    if (!sender->outbox_count) return;
    sender->outbox_first = (sender->outbox_first + 1) % OUTBOX;
    sender->outbox_count--;
}
