//! Fixed-point kernels for x86-64, which work in eight 32-bit lanes.
//!
//! What a lane cannot hold, the tail of a slice, and everything on a CPU without AVX2, goes to the
//! [`portable`] kernels.

#![expect(unsafe_code, reason = "AVX2 is detected at run time")]
#![allow(clippy::wildcard_imports, reason = "intrinsics")]

use std::arch::x86_64::*;

use bytemuck::{bytes_of, cast, pod_read_unaligned};

use super::fixed_point::{Format, Overflow, Rounding};
use super::{Losses, portable};

const LANES: usize = 8;
/// Four vectors fill a register with bytes, and share the cost of branching on the modes.
const VECTORS: usize = 4;
const BLOCK: usize = VECTORS * LANES;
/// Lanes count in 32 bits, so they are added up after this many values.
const COUNTABLE: usize = 1 << 30;

pub(super) fn encode<const SIZE: usize>(
    format: Format,
    values: &[f32],
    wire: &mut [[u8; SIZE]],
) -> Losses {
    // Scaling down can turn a tiny negative `f32` into zero, which then does not round down.
    let may_underflow = format.scale() < 1.0 && format.rounding == Rounding::Trn;
    if may_underflow || !is_x86_feature_detected!("avx2") {
        return portable::encode(format, values, wire);
    }
    let kernel = if format.has_default_modes() {
        encode_blocks::<SIZE, true>
    } else {
        encode_blocks::<SIZE, false>
    };
    let mut losses = Losses::default();
    for (values, wire) in values.chunks(COUNTABLE).zip(wire.chunks_mut(COUNTABLE)) {
        // SAFETY: AVX2 has been detected above.
        losses += unsafe { kernel(format, values, wire) };
    }
    losses
}

pub(super) fn decode<const SIZE: usize>(format: Format, wire: &[[u8; SIZE]], values: &mut [f32]) {
    // AVX2 converts only signed lanes to floats.
    let fits_signed_lanes = format.signed || format.spare_bits() > 0;
    if !fits_signed_lanes || !is_x86_feature_detected!("avx2") {
        return portable::decode(format, wire, values);
    }
    // SAFETY: AVX2 has been detected above.
    unsafe { decode_vectors(format, wire, values) }
}

/// `DEFAULT_MODES` gives the commonest formats a copy of the loop that does not branch on modes.
#[target_feature(enable = "avx2")]
fn encode_blocks<const SIZE: usize, const DEFAULT_MODES: bool>(
    format: Format,
    values: &[f32],
    wire: &mut [[u8; SIZE]],
) -> Losses {
    let (rounding, overflow) = if DEFAULT_MODES {
        (Rounding::Trn, Overflow::Wrap)
    } else {
        (format.rounding, format.overflow)
    };
    let scale = _mm256_set1_ps(format.scale());
    let (lowest, highest) = format.range();
    let lowest = _mm256_set1_epi32(i32::try_from(lowest).unwrap_or(i32::MIN));
    let highest = _mm256_set1_epi32(i32::try_from(highest).unwrap_or(i32::MAX));
    // Sliding the range down to start at `i32::MIN` lets one comparison test both of its ends.
    let slide = _mm256_sub_epi32(_mm256_set1_epi32(i32::MIN), lowest);
    let limit = _mm256_add_epi32(highest, slide);
    let mask = _mm256_set1_epi32((u32::MAX >> format.spare_bits()).cast_signed());

    let (blocks, tail) = values.as_chunks::<BLOCK>();
    let (wire_blocks, wire_tail) = wire.as_chunks_mut::<BLOCK>();
    let mut losses = portable::encode(format, tail, wire_tail);
    let mut overflowed = _mm256_setzero_si256();
    for (block, wire) in blocks.iter().zip(wire_blocks) {
        prefetch_beyond(block);
        prefetch_beyond(wire);
        let scaled = cast::<_, [__m256; VECTORS]>(*block).map(|x| _mm256_mul_ps(x, scale));
        let steps = round(rounding, scaled);
        if any_invalid(steps) {
            losses += portable::encode(format, block, wire);
            continue;
        }
        let outside = steps.map(|n| _mm256_cmpgt_epi32(_mm256_add_epi32(n, slide), limit));
        for minus_ones in outside {
            overflowed = _mm256_sub_epi32(overflowed, minus_ones);
        }
        let kept = match overflow {
            Overflow::Wrap => steps,
            Overflow::Sat | Overflow::SatSym => {
                steps.map(|n| _mm256_min_epi32(_mm256_max_epi32(n, lowest), highest))
            }
            Overflow::SatZero => std::array::from_fn(|i| _mm256_andnot_si256(outside[i], steps[i])),
        };
        store(kept.map(|n| _mm256_and_si256(n, mask)), wire);
    }
    losses.overflowed += u64::from(cast::<_, [u32; LANES]>(overflowed).iter().sum::<u32>());
    losses
}

/// Asks for a later block, so that waiting for memory overlaps with the arithmetic.
#[inline]
#[target_feature(enable = "avx2")]
fn prefetch_beyond<T>(block: &[T; BLOCK]) {
    const BLOCKS_AHEAD: usize = 16;
    const CACHE_LINE: usize = 64;
    let ahead = block.as_ptr().wrapping_add(BLOCKS_AHEAD * BLOCK);
    for line in 0..size_of_val(block).div_ceil(CACHE_LINE) {
        _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_byte_add(line * CACHE_LINE).cast());
    }
}

/// Rounds to whole numbers. NaN and whatever is too large for a lane become `i32::MIN`.
#[inline]
#[target_feature(enable = "avx2")]
fn round(rounding: Rounding, scaled: [__m256; VECTORS]) -> [__m256i; VECTORS] {
    // Adding a half would round twice. So ties go to the even neighbour first, and those that lie
    // `offset` beyond it, whose lanes are -1 in `moves`, then take one step.
    let tie = |x, offset| {
        let even = _mm256_cvtps_epi32(x);
        let beyond = _mm256_sub_ps(x, _mm256_cvtepi32_ps(even));
        let moves = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_EQ_OQ>(beyond, offset));
        (even, moves)
    };
    let (up, down) = (_mm256_set1_ps(0.5), _mm256_set1_ps(-0.5));
    let sign = |x| _mm256_and_ps(x, _mm256_set1_ps(-0.0));
    let inward = |moves, x| _mm256_sign_epi32(moves, _mm256_castps_si256(x));
    match rounding {
        Rounding::Trn => scaled.map(|x| _mm256_cvttps_epi32(_mm256_floor_ps(x))),
        Rounding::TrnZero => scaled.map(|x| _mm256_cvttps_epi32(x)),
        Rounding::RndConv => scaled.map(|x| _mm256_cvtps_epi32(x)),
        Rounding::Rnd => scaled.map(|x| {
            let (even, moves) = tie(x, up);
            _mm256_sub_epi32(even, moves)
        }),
        Rounding::RndMinInf => scaled.map(|x| {
            let (even, moves) = tie(x, down);
            _mm256_add_epi32(even, moves)
        }),
        Rounding::RndInf => scaled.map(|x| {
            let (even, moves) = tie(x, _mm256_xor_ps(up, sign(x)));
            _mm256_sub_epi32(even, inward(moves, x))
        }),
        Rounding::RndZero => scaled.map(|x| {
            let (even, moves) = tie(x, _mm256_xor_ps(down, sign(x)));
            _mm256_add_epi32(even, inward(moves, x))
        }),
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn any_invalid([a, b, c, d]: [__m256i; VECTORS]) -> bool {
    let least = _mm256_min_epi32(_mm256_min_epi32(a, b), _mm256_min_epi32(c, d));
    _mm256_movemask_epi8(_mm256_cmpeq_epi32(least, _mm256_set1_epi32(i32::MIN))) != 0
}

/// Narrows lanes that already fit in `SIZE` bytes.
#[inline]
#[target_feature(enable = "avx2")]
fn store<const SIZE: usize>(words: [__m256i; VECTORS], wire: &mut [[u8; SIZE]; BLOCK]) {
    let [a, b, c, d] = words;
    let wire = wire.as_flattened_mut();
    // Packing works within each half of a register, so a permutation restores the order.
    let pairs = [_mm256_packus_epi32(a, b), _mm256_packus_epi32(c, d)];
    match SIZE {
        1 => wire.copy_from_slice(bytes_of(&_mm256_permutevar8x32_epi32(
            _mm256_packus_epi16(pairs[0], pairs[1]),
            _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7),
        ))),
        2 => wire.copy_from_slice(bytes_of(
            &pairs.map(|pair| _mm256_permute4x64_epi64::<0b11_01_10_00>(pair)),
        )),
        _ => wire.copy_from_slice(bytes_of(&words)),
    }
}

#[target_feature(enable = "avx2")]
fn decode_vectors<const SIZE: usize>(format: Format, wire: &[[u8; SIZE]], values: &mut [f32]) {
    let step = _mm256_set1_ps(format.scale().recip());
    let spare = _mm256_set1_epi32(format.spare_bits().cast_signed());

    let (wire_vectors, wire_tail) = wire.as_chunks::<LANES>();
    let (vectors, tail) = values.as_chunks_mut::<LANES>();
    for (elements, vector) in wire_vectors.iter().zip(vectors) {
        let bytes = elements.as_flattened();
        let words = match SIZE {
            1 => _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(pod_read_unaligned(bytes))),
            2 => _mm256_cvtepu16_epi32(pod_read_unaligned(bytes)),
            _ => pod_read_unaligned(bytes),
        };
        let top = _mm256_sllv_epi32(words, spare);
        let steps = if format.signed {
            _mm256_srav_epi32(top, spare)
        } else {
            _mm256_srlv_epi32(top, spare)
        };
        *vector = cast(_mm256_mul_ps(_mm256_cvtepi32_ps(steps), step));
    }
    portable::decode(format, wire_tail, tail);
}

#[cfg(test)]
mod tests {
    use std::io::{self, Write};
    use std::{env, thread};

    use super::*;

    /// Without AVX2, prints that the calling test cannot run. CI has it, so there the test fails.
    fn skips_without_avx2() -> bool {
        if is_x86_feature_detected!("avx2") {
            return false;
        }
        let reason = "this CPU has no AVX2";
        assert!(env::var_os("CI").is_none(), "CI may not skip: {reason}");
        // libtest names a test's thread after it, and would hide what `eprintln!` prints.
        let thread = thread::current();
        let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("a test"));
        io::stderr().write_all(line.as_bytes()).unwrap();
        true
    }

    /// Mostly values around the range, half of them ties or their neighbours, and a few wild ones.
    fn random_value(rng: &mut fastrand::Rng, format: Format) -> f32 {
        let near = (rng.f32() - 0.5)
            * f32::from(rng.u8(1..4))
            * 2_f32.powi(rng.i32(0..=format.width.cast_signed()));
        let tie = near.floor() + 0.5;
        let steps = match rng.u8(..) {
            0 => return f32::from_bits(rng.u32(..)),
            1 => return [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX][rng.usize(..4)],
            2..8 => return [0.0, -0.0, 1e-45, -1e-45][rng.usize(..4)],
            8..64 => tie,
            64..96 => tie.next_up(),
            96..128 => tie.next_down(),
            _ => near,
        };
        steps / format.scale()
    }

    fn assert_agreement<const SIZE: usize>(
        rng: &mut fastrand::Rng,
        format: Format,
        length: usize,
        offset: usize,
    ) {
        let context = format!("{format}, {length} values at offset {offset}");
        let start = offset % LANES;
        let values: Vec<_> = (0..start + length)
            .map(|_| random_value(rng, format))
            .collect();
        let noise: Vec<_> = (0..offset + length * SIZE).map(|_| rng.u8(..)).collect();

        let (mut vector, mut scalar) = (noise.clone(), noise.clone());
        assert_eq!(
            encode::<SIZE>(format, &values[start..], vector[offset..].as_chunks_mut().0),
            portable::encode::<SIZE>(format, &values[start..], scalar[offset..].as_chunks_mut().0),
            "{context}"
        );
        assert_eq!(vector, scalar, "{context}");

        let (wire, _) = noise[offset..].as_chunks::<SIZE>();
        let (mut vector, mut scalar) = (values.clone(), values);
        decode(format, wire, &mut vector[start..]);
        portable::decode(format, wire, &mut scalar[start..]);
        let bits = bytemuck::cast_slice::<f32, u32>;
        assert_eq!(bits(&vector), bits(&scalar), "{context}");
    }

    fn check(rng: &mut fastrand::Rng, format: Format, length: usize, offset: usize) {
        match format.wire_type().size() {
            Some(1) => assert_agreement::<1>(rng, format, length, offset),
            Some(2) => assert_agreement::<2>(rng, format, length, offset),
            _ => assert_agreement::<4>(rng, format, length, offset),
        }
    }

    fn random_format(rng: &mut fastrand::Rng, width: u32) -> Format {
        Format {
            signed: rng.bool(),
            width,
            integer_bits: rng.i32(-8..width.cast_signed() + 3),
            rounding: Rounding::NAMES[rng.usize(..Rounding::NAMES.len())].0,
            overflow: Overflow::NAMES[rng.usize(..Overflow::NAMES.len())].0,
            is_ap_int: false,
        }
    }

    #[test]
    fn kernels_agree_in_every_width_and_mode() {
        if skips_without_avx2() {
            return;
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for (width, signed) in (1..=32).flat_map(|width| [(width, false), (width, true)]) {
            for (rounding, _) in Rounding::NAMES {
                for (overflow, _) in Overflow::NAMES {
                    let format = Format {
                        signed,
                        rounding,
                        overflow,
                        ..random_format(&mut rng, width)
                    };
                    check(&mut rng, format, 8 * BLOCK, 0);
                }
            }
        }
    }

    #[test]
    fn kernels_agree_at_every_length_and_alignment() {
        if skips_without_avx2() {
            return;
        }
        let mut rng = fastrand::Rng::with_seed(2);
        for width in [8, 16, 24] {
            for length in 0..=3 * BLOCK {
                for offset in 0..size_of::<__m256i>() {
                    let format = random_format(&mut rng, width);
                    check(&mut rng, format, length, offset);
                }
            }
        }
    }
}
