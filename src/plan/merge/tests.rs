//! Follows random paths through random functions. Each access must be checked when it runs.

use fastrand::Rng;

use super::*;

const LIMITS: Limits = Limits { max_size: 120, reads_subsume_writes: false };

struct Function {
    graph: Graph,
    events: Vec<Vec<Event>>,
    spans: Vec<Span>,
}

/// Whether every path from the entry to `block` passes `dominator`.
fn is_dominated(predecessors: &[Vec<usize>], dominator: usize, block: usize) -> bool {
    let mut seen = vec![false; predecessors.len()];
    let mut pending = vec![block];
    while let Some(next) = pending.pop() {
        if next != dominator && !std::mem::replace(&mut seen[next], true) {
            pending.extend(&predecessors[next]);
        }
    }
    !seen[0]
}

fn generate_function(rng: &mut Rng) -> Function {
    let count = rng.usize(1..9);
    let mut predecessors = vec![Vec::new()];
    for block in 1..count {
        let others = (0..rng.usize(0..3)).map(|_| rng.usize(0..count)).collect::<Vec<_>>();
        predecessors.push([vec![rng.usize(0..block)], others].concat());
    }
    let dominator = |block| {
        (0..block)
            .rev()
            .find(|&dominator| is_dominated(&predecessors, dominator, block))
            .unwrap_or(0)
    };
    let dominators = (0..count).map(dominator).collect();
    let mut spans = Vec::new();
    let mut event = |rng: &mut Rng| match rng.u8(0..12) {
        0 => Event::Barrier,
        1 => Event::MayStop,
        _ => {
            let start = rng.i64(-2..10) * rng.choice([4, 24]).unwrap();
            let bytes = start..start + (1 << rng.u8(0..5));
            spans.push(Span { base: rng.usize(0..2), bytes, is_write: rng.bool() });
            Event::Access(spans.len() - 1)
        }
    };
    let events = (0..count).map(|_| (0..rng.usize(0..7)).map(|_| event(rng)).collect()).collect();
    Function { graph: Graph { predecessors, dominators }, events, spans }
}

fn check_random_path(function: &Function, merged: &Merged, rng: &mut Rng) {
    let Function { graph, events, spans } = function;
    // Since the last barrier: the checks that ran, and the spans that they have yet to see run.
    let (mut ran, mut pending_spans) = (Vec::<usize>::new(), Vec::<usize>::new());
    let mut block = 0;
    for _ in 0..30 {
        for &event in &events[block] {
            let Event::Access(span) = event else {
                assert_eq!(
                    pending_spans,
                    [],
                    "a check ran before an instruction that may stop its block"
                );
                ran.retain(|_| event != Event::Barrier);
                continue;
            };
            if let Some(index) = merged.checks.iter().position(|check| check.members[0] == span) {
                let check = &merged.checks[index];
                ran.push(index);
                assert!(ran.contains(&check.probe_owner), "the probe is stale");
                let probe_owner = &merged.checks[check.probe_owner];
                assert_eq!(
                    (probe_owner.anchor, spans[probe_owner.members[0]].base),
                    (check.anchor, spans[span].base)
                );
                pending_spans.extend(&check.members);
            }
            pending_spans.retain(|&member| member != span);
            let checks_access = |&check: &usize| {
                let check = &merged.checks[check];
                let covers = |&it: &usize| {
                    spans[it].base == spans[span].base && LIMITS.subsumes(&spans[it], &spans[span])
                };
                check.members.iter().any(covers)
                    && check.hull.start <= spans[span].bytes.start
                    && spans[span].bytes.end <= check.hull.end
                    && LIMITS.reaches(check.anchor, &check.hull)
            };
            assert!(ran.iter().any(checks_access), "an access is unchecked");
        }
        assert_eq!(pending_spans, [], "a check ran for an access that its block did not reach");
        let successors =
            (0..events.len()).filter(|&next| graph.predecessors[next].contains(&block));
        let Some(next) = rng.choice(successors.collect::<Vec<_>>()) else { return };
        block = next;
    }
}

#[test]
fn every_access_is_checked_on_every_path() {
    let (mut repeats, mut merges, mut shared) = (0, 0, 0);
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let function = generate_function(&mut rng);
        let merged = merge_checks(&function.graph, &function.events, &function.spans, LIMITS);
        (0..8).for_each(|_| check_random_path(&function, &merged, &mut rng));
        repeats += merged.repeats.len();
        merges += merged.checks.iter().filter(|check| check.members.len() > 1).count();
        shared +=
            (0..).zip(&merged.checks).filter(|(index, check)| check.probe_owner != *index).count();
    }
    assert!(repeats > 100 && merges > 100 && shared > 100, "{repeats} {merges} {shared}");
}

#[test]
fn loop_without_barrier_has_one_period() {
    let predecessors = vec![vec![], vec![0, 2], vec![1], vec![2, 3]];
    let graph = Graph { predecessors, dominators: vec![0, 0, 1, 2] };
    let periods = graph.compute_periods(&[true, false, false, true]);
    let before = Period::AfterLast(0);
    assert_eq!(periods[1..], [before, before, Period::Join(3)]);
}
