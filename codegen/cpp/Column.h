#pragma once

#include "Error.h"
#include "Half.h"
#include "View.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace sonic {
  inline namespace library {
    /// What a config says of a tensor, beside its type and shape.
    struct Tensor {
      /// Without any converter suffix.
      std::string_view name;
      /// The converter that the suffix names, if there is one. The tensor then holds `float`.
      std::string_view converter;
      bool optional;
      /// The name of each dimension, or an empty string. The list is empty if none has one.
      std::vector<std::string_view> dimNames = {};
    };

    /// Triton's name for an element type. BOOL is `char`, because `std::vector<bool>` has no bytes to send.
    template <typename T>
    constexpr std::string_view datatypeOf() {
      constexpr std::array<std::pair<bool, const char*>, 14> kNames{{{std::is_same_v<T, char>, "BOOL"},
                                                                     {std::is_same_v<T, std::uint8_t>, "UINT8"},
                                                                     {std::is_same_v<T, std::uint16_t>, "UINT16"},
                                                                     {std::is_same_v<T, std::uint32_t>, "UINT32"},
                                                                     {std::is_same_v<T, std::uint64_t>, "UINT64"},
                                                                     {std::is_same_v<T, std::int8_t>, "INT8"},
                                                                     {std::is_same_v<T, std::int16_t>, "INT16"},
                                                                     {std::is_same_v<T, std::int32_t>, "INT32"},
                                                                     {std::is_same_v<T, std::int64_t>, "INT64"},
                                                                     {std::is_same_v<T, Half>, "FP16"},
                                                                     {std::is_same_v<T, BFloat16>, "BF16"},
                                                                     {std::is_same_v<T, float>, "FP32"},
                                                                     {std::is_same_v<T, double>, "FP64"},
                                                                     {std::is_same_v<T, std::string>, "BYTES"}}};
      for (const auto& [matches, name] : kNames) {
        if (matches)
          return name;
      }
      return {};
    }

    /// What the inputs and outputs have in common: one tensor, for every entry of a batch.
    template <typename T, std::int64_t... kSizes>
    class Column {
    public:
      using Element = T;
      /// The sizes of one entry, with no batch axis.
      using Shape = std::array<std::int64_t, sizeof...(kSizes)>;

      static constexpr std::string_view kDatatype = datatypeOf<T>();
      static constexpr Shape kDims{{kSizes...}};
      static constexpr std::size_t kVariableDims = (std::size_t{kSizes == kVariable} + ...);

      explicit Column(const Tensor& tensor) : tensor_(tensor) {}

      const Tensor& tensor() const { return tensor_; }

    protected:
      /// The number of values in a shape. Throws unless the config allows it.
      std::size_t countOf(const Shape& shape) const {
        // gRPC's limit on a message. A string takes at least the four bytes of its length.
        constexpr std::int64_t kMaxCount = 0x7fffffff / (std::is_same_v<T, std::string> ? 4 : sizeof(T));
        std::int64_t count = 1;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
          if (shape[axis] < 0 || (kDims[axis] != kVariable && shape[axis] != kDims[axis]))
            refuseShape(shape);
          count = std::min(count * std::min(shape[axis], kMaxCount + 1), kMaxCount + 1);
        }
        if (count > kMaxCount)
          detail::fail(tensor_.name, "the shape ", detail::shapeText(shape), " is past the limit of 2 GiB an entry");
        return static_cast<std::size_t>(count);
      }

      template <typename Sizes>
      [[noreturn]] void refuseShape(const Sizes& shape) const {
        detail::fail(tensor_.name, "the shape ", detail::shapeText(shape), " does not fit ", detail::shapeText(kDims));
      }

    private:
      Tensor tensor_;
    };

    /// The inputs or the outputs of one request: a column for each tensor, in the config's order.
    template <typename... Columns>
    class Batch {
    public:
      /// The number of entries.
      std::size_t size() const { return std::get<0>(columns_).size(); }
      bool empty() const { return size() == 0; }

      /// Removes the entries, and keeps their memory for the next ones. Views of them end here.
      void clear() {
        forEach([](auto& column) { column.clear(); });
      }

      /// Calls `visit` with each column. This is how a client gets at the tensors.
      template <typename Visit>
      void forEach(Visit&& visit) {
        std::apply([&](auto&... column) { (visit(column), ...); }, columns_);
      }

      template <typename Visit>
      void forEach(Visit&& visit) const {
        std::apply([&](const auto&... column) { (visit(column), ...); }, columns_);
      }

    protected:
      /// Takes a `Tensor` for each column.
      template <typename... Tensors>
      explicit Batch(const Tensors&... tensors) : columns_(Columns(tensors)...) {}

      template <std::size_t kIndex>
      auto& columnAt() {
        return std::get<kIndex>(columns_);
      }

      template <std::size_t kIndex>
      const auto& columnAt() const {
        return std::get<kIndex>(columns_);
      }

    private:
      std::tuple<Columns...> columns_;
    };
  }  // namespace library
}  // namespace sonic
