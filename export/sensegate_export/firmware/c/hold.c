/* A slow sensor's reports to steps, as the gateway makes them.
 *
 * Channels may report apart: pass NaN for the others. A value is held until it is too old, and the
 * first report near a step settles that step at once.
 */
#include "sensegate_model.h"

#include <math.h>

#define FEATURES SENSEGATE_MODEL_FEATURES
#define SLACK 1e-3 /* steps; absorbs the rounding of stamps */

static const bool optional[FEATURES] = SENSEGATE_MODEL_OPTIONAL;

static void emit(sensegate_model *model, int64_t t_us) {
    const sensegate_model_resampler *r = &model->resampler;
    float x[FEATURES];
    for (int f = 0; f < FEATURES; f++) {
        x[f] = t_us - r->latest_us[f] <= SENSEGATE_MODEL_HOLD_US ? r->latest[f] : NAN;
        if (isnan(x[f]) && !optional[f]) return;
    }
    sensegate_model_take_step(model, t_us, x);
}

void sensegate_model_resample(sensegate_model *model, int64_t t_us, const float *sample) {
    sensegate_model_resampler *r = &model->resampler;
    const double step_us = 1e6 / SENSEGATE_MODEL_RATE_HZ;
    const int64_t nearest = (int64_t)((double)(t_us - model->origin_us) / step_us + 0.5 + SLACK);
    for (; r->made < nearest; r->made++) {
        emit(model, model->origin_us + (int64_t)((double)r->made * step_us + 0.5));
    }
    for (int f = 0; f < FEATURES; f++) {
        if (!model->started || !isnan(sample[f])) {
            r->latest[f] = sample[f];
            r->latest_us[f] = t_us;
        }
    }
    if (r->made == nearest) {
        r->made++;
        emit(model, t_us);
    }
}
