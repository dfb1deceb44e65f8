/* A sensegate model: push samples at the sensor's own rate, and read scores.
 *
 * Nothing here allocates or keeps a global. The model's features and outputs, their order and
 * their units are in sensegate_model_config.h.
 */
#ifndef SENSEGATE_MODEL_H
#define SENSEGATE_MODEL_H

#include <stdbool.h>
#include <stdint.h>

#include "sensegate_model_config.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One run of the model. y[i] answers for the step SENSEGATE_MODEL_LOOKAHEAD before x[i]; a model
 * with one answer a hop has only y[0]. */
typedef struct {
    int64_t t_us; /* of the last step of x, on the clock of the samples */
    float x[SENSEGATE_MODEL_HOP][SENSEGATE_MODEL_FEATURES]; /* resampled; NaN is absent */
    float y[SENSEGATE_MODEL_ANSWERS][SENSEGATE_MODEL_OUTPUTS];
} sensegate_model_hop;

typedef void sensegate_model_listener(void *context, const sensegate_model_hop *hop);

/* All that one stream needs. Its fields are private. Make it static: it is large for a stack. */
typedef struct {
    sensegate_model_listener *listener;
    void *context;
    bool started, answered;
    int64_t origin_us, last_us;
    int32_t filled, warming;
    sensegate_model_resampler resampler;
    sensegate_model_hop hop;
    float window[SENSEGATE_MODEL_STEPS][SENSEGATE_MODEL_FEATURES];
    float state[SENSEGATE_MODEL_STATE], next_state[SENSEGATE_MODEL_STATE];
    SENSEGATE_MODEL_SCRATCH
} sensegate_model;

/* Start a stream. `listener` may be NULL; otherwise each hop is passed to it, with `context`. */
void sensegate_model_start(sensegate_model *model, sensegate_model_listener *listener,
                           void *context);

/* Take one sample, and run the model if that completes a hop. `t_us` is in microseconds on any
 * steady clock. A long gap, or a clock that goes back, starts the stream again. */
void sensegate_model_push(sensegate_model *model, int64_t t_us,
                          const float sample[SENSEGATE_MODEL_FEATURES]);

/* The newest answer, a value for each output. NULL until the stream has one. */
const float *sensegate_model_scores(const sensegate_model *model);

/* Between the library's own files. */
void sensegate_model_resample(sensegate_model *model, int64_t t_us, const float *sample);
void sensegate_model_take_step(sensegate_model *model, int64_t t_us, const float *step);
void sensegate_model_run_graph(sensegate_model *model);

#ifdef __cplusplus
}
#endif
#endif
