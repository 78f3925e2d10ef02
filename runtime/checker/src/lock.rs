//! The types of locks.

/// The type of the object at a lock's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// `pthread_mutex_t` or `mtx_t`.
    Mutex,
    /// `pthread_rwlock_t`.
    ReadWrite,
    /// A lock whose layout is unknown.
    Opaque,
}
