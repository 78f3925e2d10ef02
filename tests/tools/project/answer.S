#define ANSWER 42
    .globl answer
answer:
    mov $(ANSWER), %eax
    ret
    .section .note.GNU-stack,"",@progbits
