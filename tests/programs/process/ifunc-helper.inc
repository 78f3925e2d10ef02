int feature_flags[4];
int read_feature(const volatile int *index) { return feature_flags[*index]; }
