/* A stream: samples are checked, resampled into steps, and run through the graph a hop at a time. */
#include "sensegate_model.h"

#include <math.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "NaN marks an absent value here, so build without -ffast-math and -Ofast"
#endif

#define FEATURES SENSEGATE_MODEL_FEATURES
#define HOP SENSEGATE_MODEL_HOP
#define STEPS SENSEGATE_MODEL_STEPS
#define NEW_STEPS (HOP < STEPS ? HOP : STEPS) /* of the graph's input, at each hop */

static const float lowest[FEATURES] = SENSEGATE_MODEL_LOWEST;
static const float highest[FEATURES] = SENSEGATE_MODEL_HIGHEST;

void sensegate_model_start(sensegate_model *model, sensegate_model_listener *listener,
                           void *context) {
    memset(model, 0, sizeof *model);
    model->listener = listener;
    model->context = context;
    model->warming = SENSEGATE_MODEL_WARM_UP_HOPS;
}

void sensegate_model_push(sensegate_model *model, int64_t t_us, const float sample[FEATURES]) {
    float checked[FEATURES];
    int usable = 0;
    for (int f = 0; f < FEATURES; f++) {
        const bool possible = sample[f] >= lowest[f] && sample[f] <= highest[f]; /* NaN is not */
        checked[f] = possible ? sample[f] : NAN;
        usable += possible;
    }
    if (usable < (SENSEGATE_MODEL_WAVEFORM ? FEATURES : 1)) return;
    if (model->started) {
        if (SENSEGATE_MODEL_WAVEFORM && t_us == model->last_us) return;
        if (t_us < model->last_us || t_us - model->last_us > SENSEGATE_MODEL_MAX_GAP_US) {
            sensegate_model_start(model, model->listener, model->context);
        }
    }
    if (!model->started) model->origin_us = t_us;
    sensegate_model_resample(model, t_us, checked);
    model->started = true;
    model->last_us = t_us;
}

const float *sensegate_model_scores(const sensegate_model *model) {
    return model->answered ? model->hop.y[SENSEGATE_MODEL_ANSWERS - 1] : NULL;
}

static bool answers_are_finite(const sensegate_model_hop *hop) {
    for (int32_t i = 0; i < SENSEGATE_MODEL_ANSWERS; i++) {
        for (int32_t o = 0; o < SENSEGATE_MODEL_OUTPUTS; o++) {
            if (!isfinite(hop->y[i][o])) return false;
        }
    }
    return true;
}

void sensegate_model_take_step(sensegate_model *model, int64_t t_us, const float *step) {
    const size_t step_bytes = sizeof model->window[0];
    memcpy(model->hop.x[model->filled], step, step_bytes);
    if (++model->filled < HOP) return;
    model->filled = 0;
    model->hop.t_us = t_us;

    memmove(model->window, model->window + NEW_STEPS, (STEPS - NEW_STEPS) * step_bytes);
    memcpy(model->window + STEPS - NEW_STEPS, model->hop.x + HOP - NEW_STEPS,
           NEW_STEPS * step_bytes);
    if (model->warming) { /* the window is not yet full */
        model->warming--;
        return;
    }
    sensegate_model_run_graph(model);
    model->answered = answers_are_finite(&model->hop);
    if (!model->answered) { /* a state that has overflowed would never recover */
        memset(model->state, 0, sizeof model->state);
        return;
    }
    memcpy(model->state, model->next_state, sizeof model->state);
    if (model->listener) model->listener(model->context, &model->hop);
}
