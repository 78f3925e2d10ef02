#define ADDS_PER_RUN 100

struct state {
  _Alignas(8) unsigned char bytes[4];
  unsigned short halves[2];
  unsigned short counters[4];
  unsigned results[8];
  unsigned late_add_count;
};
