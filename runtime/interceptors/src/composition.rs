//! The checkers that receive the interceptors' events. A mode's crate selects them by features.

use prustsan_abi::Mode;
use prustsan_checker::Checker;

macro_rules! compose {
    ($mode:ident: $checkers:expr) => {
        /// The mode whose options apply.
        pub const MODE: Mode = Mode::$mode;

        /// The checkers have no size, and their type is known, so every call is direct.
        #[inline(always)]
        pub fn checker() -> impl Checker {
            $checkers
        }
    };
}

// A build of the whole workspace enables every feature.
cfg_select! {
    test => {
        compose!(Address: crate::library::tests::Recorder);
    }
    feature = "address-thread" => {
        use prustsan_thread_safety::ThreadChecker;
        compose!(AddressThread: (prustsan_redzones::create_checker::<ThreadChecker>(), ThreadChecker));
    }
    feature = "address" => {
        compose!(Address: prustsan_redzones::create_checker::<()>());
    }
    feature = "hwaddress" => {
        compose!(Hwaddress: prustsan_tagging::CHECKER);
    }
    feature = "thread" => {
        compose!(Thread: prustsan_thread_safety::ThreadChecker);
    }
    _ => {
        compose!(Address: ());
    }
}

/// Runs `work` inside the runtime: the program's signal handlers are deferred.
#[inline(always)]
pub fn in_runtime<T>(work: impl FnOnce() -> T) -> T {
    checker().enter_runtime();
    let result = work();
    checker().leave_runtime();
    result
}
