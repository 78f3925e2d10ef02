//! The prebuilt parts of libstdc++'s `std::map`, `std::set` and `std::list`.
//!
//! libstdc++'s own would follow links through their tags' aliases, at the cost of a page fault and
//! a TLB entry for every tag in every page. These keep the same structures, but go through alias 0.
//! They also check the node that an iterator names.

mod list;
mod tree;

use prustsan_platform::TaggedPointer;

/// A pointer to a node, with its tag.
#[repr(transparent)]
struct Link<T>(*mut T);

impl<T> Clone for Link<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Link<T> {}

impl<T> PartialEq for Link<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// Nodes hold only cells, and the program is responsible for passing valid links.
impl<T> core::ops::Deref for Link<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: see above.
        unsafe { &*(TaggedPointer::from_bits(self.0.addr()).address() as *const T) }
    }
}

impl<T> Link<T> {
    const NULL: Link<T> = Link(core::ptr::null_mut());

    #[inline(always)]
    fn non_null(self) -> Option<Link<T>> {
        (self != Link::NULL).then_some(self)
    }

    #[inline(always)]
    fn checked(self, site: prustsan_platform::Site, is_write: bool) -> Link<T> {
        prustsan_memory_safety::check::check_range(
            site,
            TaggedPointer::from_bits(self.0.addr()),
            size_of::<T>(),
            is_write,
        );
        self
    }
}
