//! Unused sync objects and tables. Reusing them keeps them few, and in the CPU's cache.

use alloc::vec::Vec;

use prustsan_platform::sync::Mutex;

use crate::sync::SyncObject;
use crate::table::Table;

/// How many items move between a thread's cache and the pool at once.
const BATCH_SIZE: usize = 64;
/// Tables of a greater order are rare, and not cached by threads.
const CACHED_ORDERS: usize = 5;

/// Balances threads that free against threads that allocate.
pub static POOL: Mutex<Pool> =
    Mutex::new(Pool { objects: Vec::new(), tables: [const { Vec::new() }; _] });

pub struct Pool {
    objects: Vec<&'static SyncObject>,
    /// By order.
    tables: [Vec<Table>; 32],
}

/// One thread's share of the pool.
#[derive(Default)]
pub(crate) struct Cache {
    objects: Vec<&'static SyncObject>,
    tables: [Vec<Table>; CACHED_ORDERS],
}

fn move_batch<T>(from: &mut Vec<T>, to: &mut Vec<T>) {
    to.extend(from.drain(from.len().saturating_sub(BATCH_SIZE)..));
}

impl Cache {
    #[inline(always)]
    pub fn take_object(&mut self) -> &'static SyncObject {
        if self.objects.is_empty() {
            self.refill_objects();
        }
        self.objects.pop().expect("a refill is never empty")
    }

    #[cold]
    fn refill_objects(&mut self) {
        move_batch(&mut POOL.lock().objects, &mut self.objects);
        self.objects.resize_with(self.objects.len().max(BATCH_SIZE / 8), || SyncObject::new(true));
    }

    #[inline(always)]
    pub fn return_object(&mut self, object: &'static SyncObject) {
        self.objects.push(object);
        if self.objects.len() == 2 * BATCH_SIZE {
            move_batch(&mut self.objects, &mut POOL.lock().objects);
        }
    }

    /// An empty table of `1 << order` cells.
    #[inline(always)]
    pub fn take_table(&mut self, order: usize) -> Table {
        self.tables.get_mut(order).and_then(Vec::pop).unwrap_or_else(|| self.refill_tables(order))
    }

    #[cold]
    fn refill_tables(&mut self, order: usize) -> Table {
        const BATCH_CELLS: usize = 512;
        let pooled = &mut POOL.lock().tables[order];
        if pooled.is_empty() {
            pooled.extend(Table::allocate_batch(1 << order, (BATCH_CELLS >> order).max(1)));
        }
        let table = pooled.pop().expect("a batch is never empty");
        if let Some(cached) = self.tables.get_mut(order) {
            move_batch(pooled, cached);
        }
        table
    }

    /// `table` is empty.
    #[inline(always)]
    pub fn return_table(&mut self, table: Table) {
        match self.tables.get_mut(table.order()) {
            Some(cached) if cached.len() < 2 * BATCH_SIZE => cached.push(table),
            _ => self.drain_tables(table),
        }
    }

    #[cold]
    fn drain_tables(&mut self, table: Table) {
        let pooled = &mut POOL.lock().tables[table.order()];
        pooled.push(table);
        if let Some(cached) = self.tables.get_mut(table.order()) {
            move_batch(cached, pooled);
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if self.objects.is_empty() && self.tables.iter().all(Vec::is_empty) {
            return;
        }
        let mut pool = POOL.lock();
        pool.objects.append(&mut self.objects);
        pool.tables.iter_mut().zip(&mut self.tables).for_each(|(to, from)| to.append(from));
    }
}
