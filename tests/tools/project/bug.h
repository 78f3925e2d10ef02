#ifndef BUG_H
#define BUG_H
#ifdef __cplusplus
extern "C" {
#endif
int use_block(int after_free);
void leak_block(int size);
#ifdef __cplusplus
}
#endif
#endif
