//! `enable_adaptive_delay`: delays at synchronization operations, which vary the schedule.
//!
//! A site is an operation with its nearest callers. Its first execution gets a long delay, so that
//! another thread can pass the same check meanwhile. Then come short ones, at each power of two of
//! its execution count and at random. Each choice depends only on the seed, the site and that count.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_abi::thread::AtomicOperation;
use prustsan_options::{Delay, options};
use prustsan_platform::arch::PAGE;
use prustsan_platform::{Site, os};
use prustsan_threads::thread;
use prustsan_unwinder::callers::Callers;

use crate::atomic_hooks;
use crate::local::with_task;

/// Enough callers to get past the wrappers of `std::lock_guard` at `-O0`.
const SITE_DEPTH: usize = 4;
/// A first execution sleeps for this multiple of `adaptive_delay_max_sync`.
const FIRST_DELAY_FACTOR: u32 = 32;
/// The budget starts with this many nanoseconds for each percent of aggressiveness.
const INITIAL_BUDGET_PER_PERCENT: u64 = 10_000_000;
/// One sleep takes at most this fraction of the remaining budget.
const BUDGET_DIVISOR: u64 = 8;

static SEED: AtomicU64 = AtomicU64::new(0);
static START_NANOSECONDS: AtomicU64 = AtomicU64::new(0);
static SPENT_NANOSECONDS: AtomicU64 = AtomicU64::new(0);
/// By the hash of the site.
static EXECUTION_COUNTS: [AtomicU64; 1 << 16] = [const { AtomicU64::new(0) }; _];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Point {
    BeforeLock,
    AfterUnlock,
}

/// What applies to one kind of operation.
#[derive(Clone, Copy)]
struct Policy {
    sample_rate: u32,
    max_delay: Delay,
    /// For an operation that may end a check: the delay of its first execution.
    first_delay: Option<Delay>,
}

pub fn configure() {
    if options().enable_adaptive_delay {
        let now = os::monotonic_nanoseconds();
        START_NANOSECONDS.store(now, Relaxed);
        let seed = options().adaptive_delay_random_seed;
        SEED.store(if seed == 0 { now } else { seed }, Relaxed);
        atomic_hooks::enable();
        if options().verbosity > 0 {
            print_seed();
        }
    }
}

pub fn print_seed() {
    if options().enable_adaptive_delay {
        let seed = SEED.load(Relaxed);
        prustsan_report::print(format_args!(
            "ThreadSanitizer: adaptive_delay_random_seed={seed}\n"
        ));
    }
}

fn get_first_delay() -> Delay {
    match options().adaptive_delay_max_sync {
        Delay::Sleep(microseconds) => Delay::Sleep(microseconds.saturating_mul(FIRST_DELAY_FACTOR)),
        other => other,
    }
}

#[inline(always)]
pub fn at_lock(site: Site, point: Point) {
    if options().enable_adaptive_delay {
        delay_lock(site, point);
    }
}

#[cold]
#[inline(never)]
fn delay_lock(site: Site, point: Point) {
    let policy = Policy {
        sample_rate: options().adaptive_delay_mutex_sample_rate,
        max_delay: options().adaptive_delay_max_sync,
        first_delay: (point == Point::AfterUnlock).then(get_first_delay),
    };
    apply_policy(site, policy);
}

pub fn after_atomic(site: Site, operation: AtomicOperation) {
    if options().enable_adaptive_delay {
        let sample_rate = match operation.order().acquires() || operation.order().releases() {
            true => options().adaptive_delay_sync_atomic_sample_rate,
            false => options().adaptive_delay_relaxed_sample_rate,
        };
        let max_delay = options().adaptive_delay_max_atomic;
        apply_policy(site, Policy { sample_rate, max_delay, first_delay: Some(get_first_delay()) });
    }
}

fn combine_hash(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    let product =
        u128::from((product >> 64) as u64 ^ product as u64 ^ value) * 0xbf58_476d_1ce4_e5b9;
    (product >> 64) as u64 ^ product as u64
}

/// The delay of execution number `count` of a site, where `key` is the hash of the seed and the site.
fn choose_delay(policy: Policy, key: u64, count: u64) -> Option<Delay> {
    if let (1, Some(delay)) = (count, policy.first_delay) {
        return Some(delay);
    }
    let random = combine_hash(key, count);
    let is_sampled = (random as u32).is_multiple_of(policy.sample_rate);
    let scale = |max: u32| 1 + (random >> 32) as u32 % max;
    (is_sampled || count.is_power_of_two()).then(|| match policy.max_delay {
        Delay::Spin(max) => Delay::Spin(scale(max)),
        Delay::Yield => Delay::Yield,
        Delay::Sleep(max) => Delay::Sleep(scale(max)),
    })
}

fn apply_policy(site: Site, policy: Policy) {
    let delay = with_task(|task| {
        if !task.tracks_order() {
            return None;
        }
        // Offsets in a page do not depend on where modules are loaded.
        let callers = Callers::new(thread::current(), site).take(SITE_DEPTH);
        let add_caller = |hash, pc: usize| combine_hash(hash, (pc % PAGE) as u64);
        let hash = callers.map(|it| it.site.pc).chain([site.pc]).fold(0, add_caller);
        let count = EXECUTION_COUNTS[hash as usize % EXECUTION_COUNTS.len()].fetch_add(1, Relaxed);
        choose_delay(policy, combine_hash(SEED.load(Relaxed), hash), count + 1)
    });
    if let Some(delay) = delay.flatten() {
        wait_within_budget(delay);
    }
}

/// All threads' delays together take `adaptive_delay_aggressiveness` percent of the elapsed time.
fn wait_within_budget(delay: Delay) {
    let start = os::monotonic_nanoseconds();
    let elapsed = start.saturating_sub(START_NANOSECONDS.load(Relaxed));
    let percent = u64::from(options().adaptive_delay_aggressiveness.max(1));
    let budget = (elapsed / 100 + INITIAL_BUDGET_PER_PERCENT).saturating_mul(percent);
    let available = budget.saturating_sub(SPENT_NANOSECONDS.load(Relaxed)) / BUDGET_DIVISOR / 1000;
    match delay {
        _ if available == 0 => return,
        Delay::Spin(count) => (0..count).for_each(|_| core::hint::spin_loop()),
        // SAFETY: it touches no memory.
        Delay::Yield => _ = unsafe { prustsan_platform::arch::syscall(libc::SYS_sched_yield, [0]) },
        Delay::Sleep(microseconds) => {
            os::sleep_microseconds(available.min(microseconds.into()).min(999_999))
        }
    }
    SPENT_NANOSECONDS.fetch_add(os::monotonic_nanoseconds().saturating_sub(start), Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_favour_rare_executions_and_depend_only_on_the_key() {
        let first_delay = Some(Delay::Sleep(1000));
        let policy = Policy { sample_rate: 100, max_delay: Delay::Sleep(50), first_delay };
        let list = |key| Vec::from_iter((1..=10_000).map(|count| choose_delay(policy, key, count)));
        let delays = list(1);
        assert_eq!(delays[0], first_delay);
        assert!([2, 4, 8, 16].iter().all(|count| delays[count - 1].is_some()));
        assert!(delays[1..].iter().flatten().all(|delay| matches!(delay, Delay::Sleep(1..=50))));
        assert!((60..170).contains(&delays.iter().flatten().count()));
        assert_eq!(delays, list(1));
        assert_ne!(delays, list(2));
    }
}
