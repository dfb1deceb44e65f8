typedef struct {
    int64_t cell;    /* the one being filled, counted from the stream's first sample */
    double position; /* of the last sample, in steps */
    float period;    /* between the last two samples, in steps */
    float last[SENSEGATE_MODEL_FEATURES];
    float open[SENSEGATE_MODEL_FEATURES];            /* the integral over the cell so far */
    float cells[16][SENSEGATE_MODEL_FEATURES];       /* those under the low-pass, as a ring */
    float interpolated[4][SENSEGATE_MODEL_FEATURES]; /* the steps that wait for their cells */
    bool sparse[4];                                  /* whether they are to be used instead */
} sensegate_model_resampler;
