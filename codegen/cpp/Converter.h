#pragma once

#include "Error.h"
#include "FixedPoint.h"
#include "Half.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sonic {
  inline namespace library {
    /// How many values a converter could not carry.
    struct Losses {
      /// Out of range after rounding.
      std::size_t overflowed = 0;
      /// NaN or infinite.
      std::size_t notFinite = 0;
      /// Values of both kinds that were neither kept nor saturated: they wrapped, overflowed to infinity, or were NaN.
      std::size_t distorted = 0;
    };

    /// Takes `float` to a server's type and back. It is chosen by name, such as `ap_fixed<16,6>`.
    class Converter {
    public:
      /// Throws if no converter has this name.
      explicit Converter(std::string_view name) : name_(trimmed(name)) {
        if (name_ == "fp16" || name_ == "bf16") {
          datatype_ = name_ == "fp16" ? "FP16" : "BF16";
        } else if (const auto standard = standardDatatype()) {
          datatype_ = *standard;
          isStandard_ = true;
        } else {
          fixed_ = readFixedPoint();
          datatype_ = fixed_->width <= 8 ? "UINT8" : fixed_->width <= 16 ? "UINT16" : "UINT32";
        }
      }

      const std::string& name() const { return name_; }
      /// The datatype on the wire.
      std::string_view datatype() const { return datatype_; }
      /// Whether the converter leaves a tensor as it is, and so has no use for `encode` and `decode`.
      bool isStandard() const { return isStandard_; }

      /// Whether every bit has the same value in both converters, whatever their rounding and overflow rules.
      bool hasLayoutOf(const Converter& other) const {
        if (!fixed_ || !other.fixed_)
          return datatype_ == other.datatype_;
        return fixed_->isSigned == other.fixed_->isSigned && fixed_->width == other.fixed_->width &&
               fixed_->integerBits == other.fixed_->integerBits;
      }

      /// The bits that go on the wire.
      std::uint32_t encode(float value, Losses& losses) const {
        bool fits = true;
        std::uint32_t bits = 0;
        if (fixed_) {
          bits = fixed_->encode(value, fits);
        } else {
          bits = isHalf() ? Half(value).bits : BFloat16(value).bits;
          fits = detail::magnitudeBits(decode(bits)) < detail::kInfinityBits;
        }
        const bool isFinite = detail::magnitudeBits(value) < detail::kInfinityBits;
        losses.overflowed += isFinite && !fits;
        losses.notFinite += !isFinite;
        if (!fixed_)
          losses.distorted += isFinite && !fits;
        else if (detail::magnitudeBits(value) > detail::kInfinityBits)
          ++losses.distorted;
        else
          losses.distorted += !fits && fixed_->overflow == FixedPoint::Overflow::kWrap;
        return bits;
      }

      float decode(std::uint32_t bits) const {
        if (fixed_)
          return fixed_->decode(bits);
        const auto narrow = static_cast<std::uint16_t>(bits);
        return isHalf() ? float{Half::fromBits(narrow)} : float{BFloat16::fromBits(narrow)};
      }

    private:
      using FixedPoint = detail::FixedPoint;

      static std::string_view trimmed(std::string_view text) {
        constexpr std::string_view kSpace = " \t\n\f\r";
        text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
        return text.substr(0, text.find_last_not_of(kSpace) + 1);
      }

      static bool eat(std::string_view& text, std::string_view prefix) {
        const bool isThere = text.substr(0, prefix.size()) == prefix;
        text.remove_prefix(isThere ? prefix.size() : 0);
        return isThere;
      }

      /// Eats a mark and the space around it.
      static bool eatMark(std::string_view& text, std::string_view mark) {
        text = trimmed(text);
        const bool isThere = eat(text, mark);
        text = trimmed(text);
        return isThere;
      }

      static bool eatNumber(std::string_view& text, int& number) {
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        text.remove_prefix(static_cast<std::size_t>(end - text.data()));
        return error == std::errc{};
      }

      /// `names` are in the order of the enumeration. hls4ml leaves the prefix off them.
      template <typename Mode>
      static bool eatMode(std::string_view& text,
                          std::string_view prefix,
                          std::initializer_list<std::string_view> names,
                          Mode& mode) {
        eat(text, prefix);
        const std::string_view word = text.substr(0, text.find_first_of(",>"));
        const auto* found = std::find(names.begin(), names.end(), trimmed(word));
        text.remove_prefix(word.size());
        mode = static_cast<Mode>(found - names.begin());
        return found != names.end();
      }

      bool isHalf() const {
        if (isStandard_)
          refuse("it has nothing to convert");
        return datatype_ == "FP16";
      }

      [[noreturn]] void refuse(std::string_view reason) const {
        throw Error(detail::join("converter `", name_, "`: ", reason));
      }

      std::optional<std::string_view> standardDatatype() const {
        using Stem = std::pair<std::string_view, std::string_view>;
        for (const auto& [stem, datatype] : std::initializer_list<Stem>{{"Bool", "BOOL"},
                                                                        {"Uint8", "UINT8"},
                                                                        {"Uint16", "UINT16"},
                                                                        {"Uint32", "UINT32"},
                                                                        {"Uint64", "UINT64"},
                                                                        {"Int8", "INT8"},
                                                                        {"Int16", "INT16"},
                                                                        {"Int32", "INT32"},
                                                                        {"Int64", "INT64"},
                                                                        {"Fp16", "FP16"},
                                                                        {"Bf16", "BF16"},
                                                                        {"Float", "FP32"},
                                                                        {"Double", "FP64"},
                                                                        {"Bytes", "BYTES"}}) {
          if (std::string_view text = name_; eat(text, stem) && text == "StandardConverter")
            return datatype;
        }
        return std::nullopt;
      }

      FixedPoint readFixedPoint() const {
        FixedPoint format{true, 0, 0};
        if (!readCmsswName(format) && !readApFixed(format) && !readApInt(format) && !readAcType(format))
          refuse(
              "no converter has this name; the choices are ap_fixed<W,I[,Q,O]>, ap_ufixed<W,I[,Q,O]>, ap_int<W>, "
              "ap_uint<W>, ac_fixed<W,I[,S,Q,O]>, ac_int<W[,S]>, fp16, bf16, "
              "FloatApFixed16F6Converter, FloatToApFixed16F6 and standard ones such as FloatStandardConverter");
        if (format.width < 1 || format.width > 32)
          refuse("the width must be from 1 to 32 bits");
        if (format.integerBits < -64 || format.integerBits > 64)
          refuse("the integer bits must be from -64 to 64");
        return format;
      }

      /// Reads a name with `16F6` in it, where 6 is the integer bits.
      bool readCmsswName(FixedPoint& format) const {
        std::string_view text = name_;
        const bool hasEnding = eat(text, "FloatApFixed");
        return (hasEnding || eat(text, "FloatToApFixed")) && eatNumber(text, format.width) && eat(text, "F") &&
               eatNumber(text, format.integerBits) && text == (hasEnding ? "Converter" : "");
      }

      /// Reads `ap_fixed<W,I[,Q[,O[,N]]]>`. hls4ml prints all five, and no `ap_`.
      bool readApFixed(FixedPoint& format) const {
        std::string_view text = name_;
        eat(text, "ap_");
        format.isSigned = !eat(text, "u");
        if (!(eat(text, "fixed") && eatMark(text, "<") && eatNumber(text, format.width) && eatMark(text, ",") &&
              eatNumber(text, format.integerBits)))
          return false;
        readModes(text, "AP_", format);
        if (int saturationBits = 0; eatMark(text, ",") && !(eatNumber(text, saturationBits) && saturationBits == 0))
          refuse("the number of saturation bits must be 0");
        return eatMark(text, ">") && text.empty();
      }

      /// Reads `ap_int<W>` or `ap_uint<W>`.
      bool readApInt(FixedPoint& format) const {
        std::string_view text = name_;
        const bool isSigned = eat(text, "ap_int");
        int width = 0;
        if (!((isSigned || eat(text, "ap_uint")) && eatMark(text, "<") && eatNumber(text, width)))
          return false;
        format = {isSigned, width, width, FixedPoint::Rounding::kTrnZero};
        format.isApInt = true;
        return eatMark(text, ">") && text.empty();
      }

      /// Reads `ac_fixed<W,I[,S[,Q[,O]]]>` or `ac_int<W[,S]>`.
      bool readAcType(FixedPoint& format) const {
        std::string_view text = name_;
        const bool isInteger = eat(text, "ac_int");
        if (!((isInteger || eat(text, "ac_fixed")) && eatMark(text, "<") && eatNumber(text, format.width)))
          return false;
        format.integerBits = format.width;
        if (!isInteger && !(eatMark(text, ",") && eatNumber(text, format.integerBits)))
          return false;
        format.isSigned = !eatMark(text, ",") || eat(text, "true");
        if (!format.isSigned && !eat(text, "false"))
          return false;
        if (!isInteger)
          readModes(text, "AC_", format);
        return eatMark(text, ">") && text.empty();
      }

      /// Reads `[,Q[,O]]`.
      void readModes(std::string_view& text, std::string_view prefix, FixedPoint& format) const {
        if (eatMark(text, ",") && !eatMode(text,
                                           prefix,
                                           {"TRN", "TRN_ZERO", "RND", "RND_ZERO", "RND_MIN_INF", "RND_INF", "RND_CONV"},
                                           format.rounding))
          refuse(
              "the rounding mode must be AP_TRN, AP_TRN_ZERO, AP_RND, AP_RND_ZERO, AP_RND_MIN_INF, AP_RND_INF or "
              "AP_RND_CONV, with AC_ for an ac_fixed");
        if (eatMark(text, ",") && !eatMode(text, prefix, {"WRAP", "SAT", "SAT_ZERO", "SAT_SYM"}, format.overflow))
          refuse("the overflow mode must be AP_WRAP, AP_SAT, AP_SAT_ZERO or AP_SAT_SYM, with AC_ for an ac_fixed");
      }

      std::string name_;
      std::string_view datatype_;
      bool isStandard_ = false;
      std::optional<FixedPoint> fixed_;
    };
  }  // namespace library
}  // namespace sonic
