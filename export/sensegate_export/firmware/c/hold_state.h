typedef struct {
    int64_t made; /* steps so far */
    float latest[SENSEGATE_MODEL_FEATURES];
    int64_t latest_us[SENSEGATE_MODEL_FEATURES];
} sensegate_model_resampler;
