//! Finds locks that are taken in conflicting orders.
//!
//! The graph has an edge for each lock that was waited for while another was held. It is kept in
//! topological order as it grows (Pearce and Kelly's method), so most new edges need no search.
//! An edge that this order cannot hold is an *inversion*. Further cycles may lead through it.
//!
//! A cycle is harmless if, at one of its locks, a reader that never waits for readers meets a read
//! hold.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;

use prustsan_platform::ThreadId;
use prustsan_platform::sync::Mutex;
use prustsan_stack_depot::StackId;

pub static GRAPH: Mutex<Graph> = Mutex::new(Graph::new());

/// A lock in the graph. No two ever have the same one, and none is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(pub u64);

impl Node {
    fn index(self) -> u32 {
        self.0 as u32
    }
}

/// How the two locks of an edge are used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EdgeKind {
    /// The held lock is held for reading.
    pub is_held_shared: bool,
    /// The other is requested for reading, which only a write hold blocks.
    pub is_taken_shared: bool,
}

/// When an edge was first seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeOrigin {
    pub thread: ThreadId,
    /// Where the held lock was taken, if that is known.
    pub held_at: StackId,
    pub taken_at: StackId,
}

/// One edge of a cycle. It leads to the next edge's lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CycleEdge {
    pub held: usize,
    pub origin: EdgeOrigin,
}

#[derive(Default)]
struct Vertex {
    address: usize,
    generation: u32,
    /// Lower than that of every successor, inversions apart.
    rank: u64,
    successors: BTreeMap<u32, Vec<(EdgeKind, EdgeOrigin)>>,
    predecessors: BTreeSet<u32>,
}

pub struct Graph {
    vertices: Vec<Vertex>,
    vacant: Vec<u32>,
    ranks: u64,
    inversions: BTreeSet<(u32, u32)>,
}

impl Graph {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Graph {
        Graph { vertices: Vec::new(), vacant: Vec::new(), ranks: 0, inversions: BTreeSet::new() }
    }

    fn vertex(&mut self, index: u32) -> &mut Vertex {
        &mut self.vertices[index as usize]
    }

    fn node(&self, index: u32) -> Node {
        Node(u64::from(self.vertices[index as usize].generation + 1) << 32 | u64::from(index))
    }

    fn is_current(&self, node: Node) -> bool {
        self.node(node.index()) == node
    }

    pub fn add_lock(&mut self, address: usize) -> Node {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.vertices.push(Vertex::default());
            self.vertices.len() as u32 - 1
        });
        self.ranks += 1;
        (self.vertex(index).address, self.vertex(index).rank) = (address, self.ranks);
        self.node(index)
    }

    pub fn remove_lock(&mut self, node: Node) {
        let index = node.index();
        let generation = self.vertex(index).generation + 1;
        let old =
            core::mem::replace(self.vertex(index), Vertex { generation, ..Vertex::default() });
        for &successor in old.successors.keys() {
            self.vertex(successor).predecessors.remove(&index);
            self.inversions.remove(&(index, successor));
        }
        for &predecessor in &old.predecessors {
            self.vertex(predecessor).successors.remove(&index);
            self.inversions.remove(&(predecessor, index));
        }
        self.vacant.push(index);
    }

    /// Notes that `taken` is waited for while `held` is held. If that is new and closes a cycle,
    /// returns the cycle, with this edge last.
    pub fn add_edge(
        &mut self,
        held: Node,
        taken: Node,
        kind: EdgeKind,
        origin: impl FnOnce() -> EdgeOrigin,
    ) -> Option<Vec<CycleEdge>> {
        let (from, to) = (held.index(), taken.index());
        let is_valid = from != to && self.is_current(held) && self.is_current(taken);
        let known = self.vertex(from).successors.get(&to);
        if !is_valid || known.is_some_and(|uses| uses.iter().any(|&(other, _)| other == kind)) {
            return None;
        }
        if known.is_none() && !self.reorder_ranks(from, to) {
            self.inversions.insert((from, to));
        }
        let origin = origin();
        self.vertex(from).successors.entry(to).or_default().push((kind, origin));
        self.vertex(to).predecessors.insert(from);
        let mut cycle = self.find_path_back(from, to, kind)?;
        cycle.push(CycleEdge { held: self.vertex(from).address, origin });
        Some(cycle)
    }

    /// The shortest path from `to` to `from` on which each thread blocks the one before it. `from`
    /// has an edge of `kind` to `to`.
    fn find_path_back(&self, from: u32, to: u32, kind: EdgeKind) -> Option<Vec<CycleEdge>> {
        let vertex = |index: u32| &self.vertices[index as usize];
        // Only an inversion leads down, so the highest lock of a cycle begins one.
        let highest = self.inversions.iter().map(|&(held, _)| vertex(held).rank).max()?;
        let is_low = |index: &u32| vertex(*index).rank <= highest;
        if !is_low(&to) {
            return None;
        }
        // A search state is a vertex, and whether the edge into it is a shared request.
        let to_state = |index: u32, is_shared: bool| index << 1 | u32::from(is_shared);
        let blocks = |state: u32, next: EdgeKind| state & 1 == 0 || !next.is_held_shared;
        let list_steps = |state: u32| {
            let edges = vertex(state >> 1).successors.iter().filter(|(next, _)| is_low(next));
            edges.flat_map(move |(&next, uses)| {
                let blocking = uses.iter().filter(move |(kind, _)| blocks(state, *kind));
                blocking.map(move |&(kind, origin)| (to_state(next, kind.is_taken_shared), origin))
            })
        };
        let start = to_state(to, kind.is_taken_shared);
        let found = search_breadth_first(start, |state| list_steps(state).map(|step| step.0));
        let mut ends = [false, true].into_iter().map(|is_shared| to_state(from, is_shared));
        let mut state = ends.find(|end| blocks(*end, kind) && found.contains_key(end))?;
        let mut path = Vec::new();
        while state != start {
            let previous = found[&state];
            let (_, origin) = list_steps(previous).find(|step| step.0 == state)?;
            path.push(CycleEdge { held: vertex(previous >> 1).address, origin });
            state = previous;
        }
        path.reverse();
        Some(path)
    }

    /// Ranks `from` below `to`, and says whether the other edges allow that.
    fn reorder_ranks(&mut self, from: u32, to: u32) -> bool {
        let between = self.vertex(to).rank..=self.vertex(from).rank;
        if between.is_empty() {
            return true;
        }
        let vertex = |index: u32| &self.vertices[index as usize];
        let is_ranked = |from: u32, to: u32| !self.inversions.contains(&(from, to));
        let is_between = move |index: &u32| between.contains(&vertex(*index).rank);
        let later = search_breadth_first(to, |at| {
            let candidates = vertex(at).successors.keys().copied().filter(&is_between);
            candidates.filter(move |&next| is_ranked(at, next))
        });
        if later.contains_key(&from) {
            return false;
        }
        let earlier = search_breadth_first(from, |at| {
            let candidates = vertex(at).predecessors.iter().copied().filter(&is_between);
            candidates.filter(move |&previous| is_ranked(previous, at))
        });
        let by_rank = |found: BTreeMap<u32, u32>| {
            found.into_keys().map(|index| (vertex(index).rank, index)).collect::<BTreeMap<_, _>>()
        };
        let (earlier, later) = (by_rank(earlier), by_rank(later));
        let ranks: BTreeSet<u64> = earlier.keys().chain(later.keys()).copied().collect();
        for (index, rank) in earlier.into_values().chain(later.into_values()).zip(ranks) {
            self.vertex(index).rank = rank;
        }
        true
    }
}

/// Each vertex that can be reached from `start`, with the one before it on a shortest path.
fn search_breadth_first<I: Iterator<Item = u32>>(
    start: u32,
    next: impl Fn(u32) -> I,
) -> BTreeMap<u32, u32> {
    let (mut found, mut queue) = (BTreeMap::from([(start, start)]), VecDeque::from([start]));
    while let Some(at) = queue.pop_front() {
        for neighbour in next(at) {
            found.entry(neighbour).or_insert_with(|| {
                queue.push_back(neighbour);
                at
            });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin() -> EdgeOrigin {
        EdgeOrigin { thread: ThreadId::MAIN, held_at: StackId::NONE, taken_at: StackId::NONE }
    }

    #[test]
    fn a_cycle_is_harmless_if_two_readers_meet_at_one_lock() {
        for bits in 0..64 {
            let mut graph = Graph::new();
            let nodes = [0, 1, 2].map(|lock| graph.add_lock(lock));
            let kinds = [0, 2, 4].map(|shift| EdgeKind {
                is_held_shared: bits >> shift & 1 != 0,
                is_taken_shared: bits >> shift & 2 != 0,
            });
            let is_harmless = (0..3)
                .any(|index| kinds[index].is_taken_shared && kinds[(index + 1) % 3].is_held_shared);
            let mut add_cycle = |kinds: [EdgeKind; 3]| {
                let add = |&index: &usize| {
                    graph
                        .add_edge(nodes[index], nodes[(index + 1) % 3], kinds[index], origin)
                        .is_some()
                };
                (0..3).filter(add).count() > 0
            };
            assert_eq!(add_cycle(kinds), !is_harmless, "{kinds:?}");
            assert!(!is_harmless || add_cycle(Default::default()), "{kinds:?}");
        }
    }

    #[test]
    fn a_cycle_is_reported_exactly_when_a_plain_search_finds_one() {
        const LOCKS: usize = 12;
        for seed in 0..200 {
            let (mut random, mut graph) = (fastrand::Rng::with_seed(seed), Graph::new());
            let mut nodes: Vec<_> = (0..LOCKS).map(|lock| graph.add_lock(lock)).collect();
            let mut edges = BTreeSet::<(u32, u32)>::new();
            for _ in 0..80 {
                let (from, to) = (random.u32(..LOCKS as u32), random.u32(..LOCKS as u32));
                if from == to {
                    graph.remove_lock(nodes[from as usize]);
                    nodes[from as usize] = graph.add_lock(from as usize);
                    edges.retain(|&(held, taken)| held != from && taken != from);
                    continue;
                }
                let next = |at| edges.range((at, 0)..(at + 1, 0)).map(|edge| edge.1);
                let closes = search_breadth_first(to, next).contains_key(&from);
                let is_new = edges.insert((from, to));
                let (held, taken) = (nodes[from as usize], nodes[to as usize]);
                let cycle = graph.add_edge(held, taken, EdgeKind::default(), origin);
                assert_eq!(cycle.is_some(), is_new && closes, "seed {seed}");
                for pair in cycle.unwrap_or_default().windows(2) {
                    assert!(edges.contains(&(pair[0].held as u32, pair[1].held as u32)));
                }
            }
        }
    }
}
