#pragma once

#include "Half.h"

#include <algorithm>
#include <cstdint>

namespace sonic {
  inline namespace library {
    namespace detail {
      /// Xilinx's `ap_fixed` or `ap_ufixed`. A value is a whole number of steps of 2^(integerBits - width).
      struct FixedPoint {
        enum class Rounding { kTrn, kTrnZero, kRnd, kRndZero, kRndMinInf, kRndInf, kRndConv };
        enum class Overflow { kWrap, kSat, kSatZero, kSatSym };

        bool isSigned;
        /// From 1 to 32.
        int width;
        /// From -64 to 64, sign included.
        int integerBits;
        Rounding rounding = Rounding::kTrn;
        Overflow overflow = Overflow::kWrap;
        /// Xilinx's `ap_int` and `ap_uint` turn every value between -0.5 and 0 into +1.
        bool isApInt = false;

        /// The bits of a value, and through `fits` whether it was in range. NaN becomes 0.
        std::uint32_t encode(float value, bool& fits) const {
          const std::int64_t half = std::int64_t{1} << (width - 1);
          const std::int64_t lowest = !isSigned ? 0 : overflow == Overflow::kSatSym ? -half | 1 : -half;
          const std::int64_t steps = stepsIn(value);
          std::int64_t kept = std::clamp(steps, lowest, (isSigned ? half : 2 * half) - 1);
          fits = kept == steps;
          if (overflow == Overflow::kWrap)
            kept = steps;
          else if (overflow == Overflow::kSatZero && !fits)
            kept = 0;
          if (isApInt && isJustBelowZero(value))
            kept = 1;
          return static_cast<std::uint32_t>(kept & (2 * half - 1));
        }

        /// Ignores the bits above the width, which a server may fill with zeros or with the sign.
        float decode(std::uint32_t bits) const {
          const std::int64_t half = std::int64_t{1} << (width - 1);
          const std::int64_t low = bits & (2 * half - 1);
          const auto step = bitCast<float>(static_cast<std::uint32_t>(127 + integerBits - width) << 23);
          return static_cast<float>(isSigned && low >= half ? low - 2 * half : low) * step;
        }

      private:
        /// Compares bits, since `-ffast-math` may take the smallest floats for zero.
        static bool isJustBelowZero(float value) {
          constexpr std::uint32_t kMinusZero = 0x80000000, kMinusHalf = 0xbf000000;
          const auto bits = bitCast<std::uint32_t>(value);
          return bits > kMinusZero && bits < kMinusHalf;
        }

        std::int64_t stepsIn(float value) const {
          const std::uint32_t magnitude = magnitudeBits(value);
          if (magnitude == 0 || magnitude > kInfinityBits)
            return 0;
          const bool isNegative = magnitude != bitCast<std::uint32_t>(value);
          const int exponent = static_cast<int>(magnitude >> 23);
          const std::int64_t significand = (magnitude & 0x7fffff) | (exponent > 0 ? 0x800000 : 0);
          // The value is the significand times 2^shift steps. Any shift beyond 38, infinity's too, acts as that one:
          // to the left it is out of range with no low bits, and to the right it is under half a step.
          const int shift = std::clamp(std::max(exponent, 1) - 150 + width - integerBits, -38, 38);
          std::int64_t steps = shift >= 0 ? significand << shift : significand >> -shift;
          if (shift < 0) {
            const std::int64_t rest = significand - (steps << -shift);
            steps += roundsAwayFromZero(rest, std::int64_t{1} << (-shift - 1), isNegative, steps % 2 == 1);
          }
          return isNegative ? -steps : steps;
        }

        bool roundsAwayFromZero(std::int64_t rest, std::int64_t halfStep, bool isNegative, bool isOdd) const {
          if (rounding == Rounding::kTrn || rounding == Rounding::kTrnZero)
            return rounding == Rounding::kTrn && isNegative && rest > 0;
          if (rest != halfStep)
            return rest > halfStep;
          return rounding == Rounding::kRndInf || (rounding == Rounding::kRndConv && isOdd) ||
                 rounding == (isNegative ? Rounding::kRndMinInf : Rounding::kRnd);
        }
      };
    }  // namespace detail
  }  // namespace library
}  // namespace sonic
