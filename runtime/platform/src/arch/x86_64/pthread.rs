//! The offsets of fields in glibc's `pthread_mutex_t` and `pthread_rwlock_t`.

pub const MUTEX_KIND_OFFSET: usize = 16;
/// The list links, which only a robust mutex uses.
pub const MUTEX_LIST_OFFSET: usize = 24;
pub const RWLOCK_SHARED_OFFSET: usize = 28;
pub const RWLOCK_PADDING_OFFSET: usize = 40;
pub const RWLOCK_FLAGS_OFFSET: usize = 48;
