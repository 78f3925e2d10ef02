//! Spelling suggestions for unknown names.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

/// `; did you mean 'WORD'?`, or nothing if no candidate is near.
pub fn format_suggestion<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    let word = word.to_ascii_lowercase();
    candidates
        .map(|candidate| (compute_edit_distance(word.as_bytes(), candidate.as_bytes()), candidate))
        .min_by_key(|&(distance, _)| distance)
        .filter(|(distance, candidate)| distance * 2 <= candidate.len())
        .map_or(String::new(), |(_, nearest)| format!("; did you mean '{nearest}'?"))
}

/// The Levenshtein distance.
fn compute_edit_distance(from: &[u8], to: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for old in from {
        let mut diagonal = row[0];
        row[0] += 1;
        for (index, new) in to.iter().enumerate() {
            let replaced = diagonal + usize::from(old != new);
            diagonal = row[index + 1];
            row[index + 1] = replaced.min(diagonal + 1).min(row[index] + 1);
        }
    }
    row[to.len()]
}
