#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace sonic {
  inline namespace library {
    // Floats are tested and rounded through their bits, so that `-Ofast` changes no result.
    namespace detail {
      inline constexpr std::uint32_t kSignBit = 0x80000000;
      inline constexpr std::uint32_t kInfinityBits = 0x7f800000;

      template <typename To, typename From>
      To bitCast(From from) {
        static_assert(sizeof(To) == sizeof(From));
        To to;
        std::memcpy(&to, &from, sizeof(to));
        return to;
      }

      /// Bits that order as the magnitudes do, with NaN above infinity.
      inline std::uint32_t magnitudeBits(float value) { return bitCast<std::uint32_t>(value) & ~kSignBit; }

      /// Divides by 2 to the power of `shift`, from 1 to 31, and rounds to nearest, with ties to even.
      inline std::uint32_t shiftToNearest(std::uint32_t bits, std::uint32_t shift) {
        return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
      }
    }  // namespace detail

    /// An FP16 value. It converts from `float`, rounding to nearest, and back.
    struct Half {
      Half() = default;

      static Half fromBits(std::uint16_t bits) {
        Half value;
        value.bits = bits;
        return value;
      }

      Half(float value) {
        const std::uint32_t magnitude = detail::magnitudeBits(value);
        const std::uint32_t exponent = magnitude >> 23;
        std::uint32_t rounded = 0;
        if (magnitude > detail::kInfinityBits)
          rounded = 0x7e00;
        else if (exponent > kBiasGap)
          rounded = std::min(detail::shiftToNearest(magnitude - (kBiasGap << 23), 13), kInfinity);
        else if (exponent > kBiasGap - 11)
          rounded = detail::shiftToNearest((magnitude & 0x7fffff) | 0x800000, kBiasGap + 14 - exponent);
        bits = static_cast<std::uint16_t>(rounded | (detail::bitCast<std::uint32_t>(value) & detail::kSignBit) >> 16);
      }

      operator float() const {
        const std::uint32_t magnitude = bits & 0x7fffU;
        std::uint32_t wide = (magnitude << 13) + (kBiasGap << 23);
        if (magnitude >= kInfinity)
          wide = (magnitude << 13) | detail::kInfinityBits;
        else if (magnitude < 0x400)
          wide = detail::bitCast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
        return detail::bitCast<float>(wide | (bits & 0x8000U) << 16);
      }

      std::uint16_t bits = 0;

    private:
      static constexpr std::uint32_t kInfinity = 0x7c00;
      /// The bias of the exponent in FP32, less that in FP16.
      static constexpr std::uint32_t kBiasGap = 127 - 15;
    };

    /// A BF16 value. It converts from `float`, rounding to nearest, and back.
    struct BFloat16 {
      BFloat16() = default;

      static BFloat16 fromBits(std::uint16_t bits) {
        BFloat16 value;
        value.bits = bits;
        return value;
      }

      BFloat16(float value) {
        const auto wide = detail::bitCast<std::uint32_t>(value);
        const bool isNan = detail::magnitudeBits(value) > detail::kInfinityBits;
        bits = static_cast<std::uint16_t>(isNan ? (wide >> 16) | 0x40 : detail::shiftToNearest(wide, 16));
      }

      operator float() const { return detail::bitCast<float>(std::uint32_t{bits} << 16); }

      std::uint16_t bits = 0;
    };

  }  // namespace library
}  // namespace sonic
