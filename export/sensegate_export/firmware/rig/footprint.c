/* The least program that uses all of the library, to be measured and never run. */
#ifdef SENDER
#include "sensegate_model_sender.h"

static sensegate_model_sender sender;

void reset(int64_t t_us, const float *sample, uint8_t *message) {
    sensegate_model_sender_start(&sender);
    sensegate_model_sender_push(&sender, t_us, sample);
    sensegate_model_sender_state(&sender, (char *)message, sensegate_model_sender_next(&sender, message));
    sensegate_model_sender_sent(&sender);
}
#else
#include "sensegate_model.h"

static sensegate_model model;

const float *reset(int64_t t_us, const float *sample) {
    sensegate_model_start(&model, 0, 0);
    sensegate_model_push(&model, t_us, sample);
    return sensegate_model_scores(&model);
}
#endif
