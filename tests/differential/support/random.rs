//! Seeded choices that every generator shares.

use fastrand::Rng;

/// Runs `test` once for each seed below `count`. The last seed in a failed test's output is the one
/// that failed.
pub fn for_each_seed(count: u64, mut test: impl FnMut(u64, &mut Rng)) {
    for seed in 0..count {
        println!("seed {seed}");
        test(seed, &mut Rng::with_seed(seed));
    }
}

pub fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

pub fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// Up to `max_length` characters of `alphabet`.
pub fn string(rng: &mut Rng, alphabet: &str, max_length: usize) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..rng.usize(..=max_length)).map(|_| pick(rng, &alphabet)).collect()
}

/// `text` after one to three insertions, deletions or replacements with characters of `alphabet`.
pub fn mutate(rng: &mut Rng, text: &str, alphabet: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..=3) {
        let start = rng.usize(..=characters.len());
        let end = characters.len().min(start + rng.usize(..=1));
        characters.splice(start..end, string(rng, alphabet, 1).chars());
    }
    characters.into_iter().collect()
}

/// An unscaled decimal of at most `precision` digits. Every length is equally likely, and some
/// values are next to a power of two, where the length of the binary form changes.
pub fn unscaled_decimal(rng: &mut Rng, precision: u32) -> i128 {
    let largest = 10i128.pow(rng.u32(1..=precision)) - 1;
    let magnitude = match rng.u8(..8) {
        0 => largest,
        1 | 2 => largest.min((1 << largest.ilog2()) + rng.i128(-1..=1)),
        _ => rng.i128(0..=largest),
    };
    if rng.bool() { -magnitude } else { magnitude }
}
