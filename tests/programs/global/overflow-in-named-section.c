// mode: address hwaddress
// expect: global-buffer-overflow
// expect hwaddress: Sanitizer
// check: 'settings'
// why: a variable in a section that is no table has a redzone after it, and a constructor table has none.
__attribute__((section(".settings"))) char settings[10];
static char *volatile pointer;
static void set_pointer(void) { pointer = settings; }
__attribute__((section(".init_array"), used)) static void (*constructor)(void) = set_pointer;
int main(void) { return pointer[sizeof settings]; }
