#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sonic {
  inline namespace library {
    /// A mistake that shows only at run time. The message names the tensor and the cause.
    class Error : public std::runtime_error {
    public:
      using std::runtime_error::runtime_error;
    };

    namespace detail {
      template <typename... Parts>
      std::string join(const Parts&... parts) {
        std::ostringstream text;
        (text << ... << parts);
        return text.str();
      }

      // The parts come by value, so that a loop that may fail can keep its index in a register.
      template <typename... Parts>
      [[noreturn]] void fail(std::string_view tensor, Parts... parts) {
        throw Error(join("tensor `", tensor, "`: ", parts...));
      }

      inline void checkIndex(std::string_view tensor, std::size_t index, std::size_t size) {
        if (index >= size)
          fail(tensor, "index ", static_cast<std::ptrdiff_t>(index), " is out of range for a size of ", size);
      }

      /// A shape as a config writes it, such as `[2, -1]`.
      template <typename Shape>
      std::string shapeText(const Shape& shape) {
        std::string text;
        for (const auto size : shape)
          text += (text.empty() ? "" : ", ") + std::to_string(size);
        return "[" + text + "]";
      }
    }  // namespace detail
  }  // namespace library
}  // namespace sonic
