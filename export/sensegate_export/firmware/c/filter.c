/* A waveform's samples to steps, as the gateway makes them.
 *
 * Samples no faster than the steps are interpolated. Faster ones are averaged into cells a quarter
 * of a step wide, and those pass a Lanczos low-pass that reaches two steps to each side.
 */
#include "sensegate_model.h"

#include <math.h>
#include <string.h>

#define FEATURES SENSEGATE_MODEL_FEATURES
#define CELLS 4 /* in a step */
#define REACH 2
#define TAPS (2 * REACH * CELLS)
#define SLACK 1e-3f /* steps; absorbs the rounding of stamps */
#define SPARSE 0.95f /* samples at least this many steps apart have nothing to alias */

static const float low_pass[TAPS] = SENSEGATE_MODEL_LOW_PASS;

static void begin(sensegate_model_resampler *r, const float *sample) {
    r->period = 1;
    for (int tap = 0; tap < TAPS; tap++) { /* the first sample stands for all time before it */
        for (int f = 0; f < FEATURES; f++) r->cells[tap][f] = sample[f] / CELLS;
    }
}

/* Add the signal between two positions, which count from the last sample. Each sample stands for
 * the time that is nearest to it. */
static void integrate(sensegate_model_resampler *r, float from, float to, float spacing,
                      const float *sample) {
    const float half = spacing / 2;
    const float turn = half < from ? from : half > to ? to : half;
    for (int f = 0; f < FEATURES; f++) {
        r->open[f] += r->last[f] * (turn - from) + sample[f] * (to - turn);
    }
}

static void emit(sensegate_model *model, int64_t step) {
    const sensegate_model_resampler *r = &model->resampler;
    float x[FEATURES] = {0};
    if (r->sparse[step & 3]) {
        memcpy(x, r->interpolated[step & 3], sizeof x);
    } else {
        for (int tap = 0; tap < TAPS; tap++) {
            const float *cell = r->cells[(r->cell + tap) & (TAPS - 1)];
            for (int f = 0; f < FEATURES; f++) x[f] += low_pass[tap] * cell[f];
        }
    }
    const double since_us = (double)step * (1e6 / SENSEGATE_MODEL_RATE_HZ);
    sensegate_model_take_step(model, model->origin_us + (int64_t)(since_us + 0.5), x);
}

/* Settle each cell that ends, and each step that lies, between the last sample and this one.
 * The steps in a hole are absent. */
static void advance(sensegate_model *model, float spacing, bool hole, const float *sample) {
    sensegate_model_resampler *r = &model->resampler;
    float done = 0;
    for (;;) {
        const float edge = (float)((double)r->cell / CELLS - r->position);
        if (edge + SLACK > spacing) break;
        if (r->cell) {
            integrate(r, done, edge, spacing, sample);
            memcpy(r->cells[(r->cell - 1) & (TAPS - 1)], r->open, sizeof r->open);
            memset(r->open, 0, sizeof r->open);
            done = edge;
        }
        if (r->cell % CELLS == 0) {
            const int64_t step = r->cell / CELLS;
            r->sparse[step & 3] = spacing >= SPARSE || hole;
            for (int f = 0; f < FEATURES; f++) {
                const float between = r->last[f] + (sample[f] - r->last[f]) * edge / spacing;
                r->interpolated[step & 3][f] = hole && edge > SLACK ? NAN : between;
            }
            if (step >= REACH) emit(model, step - REACH);
        }
        r->cell++;
    }
    integrate(r, done, spacing, spacing, sample);
}

void sensegate_model_resample(sensegate_model *model, int64_t t_us, const float *sample) {
    sensegate_model_resampler *r = &model->resampler;
    const double position = (double)(t_us - model->origin_us) * (SENSEGATE_MODEL_RATE_HZ / 1e6);
    const float spacing = (float)(position - r->position);
    if (model->started) {
        const float longest = fmaxf(SENSEGATE_MODEL_HOLE_STEPS, 3 * r->period) + 10 * SLACK;
        advance(model, spacing, SENSEGATE_MODEL_MARKS_HOLES && spacing > longest, sample);
        r->period = spacing;
    } else {
        begin(r, sample);
    }
    r->position = position;
    memcpy(r->last, sample, sizeof r->last);
}
