#pragma once

#include "Error.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <ostream>
#include <tuple>
#include <type_traits>

namespace sonic {
  inline namespace library {
    /// The size of a dimension that is given with each entry.
    inline constexpr std::int64_t kVariable = -1;

    namespace detail {
      /// Takes any number, so that a `double` in a braced row of floats needs no cast.
      template <typename T>
      struct Rounded {
        Rounded(double number) : value(static_cast<T>(number)) {}
        operator T() const { return value; }
        T value;
      };

      template <typename T>
      using Braced = std::conditional_t<std::is_floating_point_v<T>, Rounded<T>, T>;

      /// Whether an integer keeps its value as a `T`.
      template <typename T, typename U>
      bool survivesAs(U value) {
        const auto narrowed = static_cast<T>(value);
        return static_cast<U>(narrowed) == value && (narrowed > T{}) == (value > U{});
      }

      /// Walks over anything that has `operator[]`: a view, which it copies, or a reference to a column.
      template <typename Source>
      class Cursor {
      public:
        using iterator_category = std::input_iterator_tag;
        using difference_type = std::ptrdiff_t;
        using value_type = decltype(std::declval<Source>()[std::declval<std::size_t>()]);
        using reference = value_type;
        using pointer = void;

        Cursor(Source source, std::size_t index) : source_(source), index_(index) {}
        reference operator*() const { return source_[index_]; }
        Cursor& operator++() { return ++index_, *this; }
        Cursor operator++(int) { return Cursor(source_, index_++); }
        bool operator==(const Cursor& other) const { return index_ == other.index_; }
        bool operator!=(const Cursor& other) const { return index_ != other.index_; }

      private:
        Source source_;
        std::size_t index_;
      };
    }  // namespace detail

    /// One entry of a tensor, or a part of one. It points into its batch, and checks every index.
    template <typename T, std::int64_t kSize, std::int64_t... kInner>
    class View {
      static constexpr bool kIsRow = sizeof...(kInner) == 0;
      static constexpr auto kLength = static_cast<std::size_t>(kSize);
      using Value = std::remove_const_t<T>;

    public:
      using Shape = std::array<std::int64_t, 1 + sizeof...(kInner)>;

      View(std::string_view tensor, T* data, const Shape& shape) : tensor_(tensor), data_(data), shape_(shape) {}
      View(const View&) = default;
      /// Assignment would move the view and leave the values alone. `assign` copies them.
      View& operator=(const View&) = delete;

      /// Sets a whole row, as in `row = {pt, eta, phi}`.
      // Only a built-in array learns the length of a braced list, and keeps C++'s rule against narrowing.
      template <std::size_t kCount>
      const View& operator=(const detail::Braced<Value> (&values)[kCount]) const {
        static_assert(kIsRow, "only a row can be assigned: index the outer dimensions first");
        static_assert(!kIsRow || kSize == kVariable || kCount >= kLength, "too few values for this row");
        static_assert(!kIsRow || kSize == kVariable || kCount <= kLength, "too many values for this row");
        assign(values);
        return *this;
      }

      template <typename U, std::size_t kCount>
      const View& operator=(const std::array<U, kCount>& values) const {
        static_assert(kIsRow, "only a row can be assigned: index the outer dimensions first");
        static_assert(!kIsRow || kSize == kVariable || kCount == kLength, "the array is not as long as this row");
        assign(values);
        return *this;
      }

      /// Copies all the values, last dimension fastest. Throws unless there are exactly enough, and each fits.
      template <typename Range>
      void assign(const Range& values) const {
        static_assert(!std::is_const_v<T>, "an output cannot be changed");
        using Given = typename std::iterator_traits<decltype(std::begin(values))>::value_type;
        static_assert(!std::is_integral_v<T> || std::is_integral_v<Given>, "this tensor holds integers");
        const auto given = static_cast<std::size_t>(std::distance(std::begin(values), std::end(values)));
        if (given != count())
          detail::fail(tensor_, given, " values do not fill the shape ", detail::shapeText(shape_));
        if constexpr (std::is_integral_v<T> && std::is_integral_v<Given>) {
          const auto lost = std::find_if_not(std::begin(values), std::end(values), detail::survivesAs<Value, Given>);
          if (lost != std::end(values))
            detail::fail(tensor_, "its type cannot hold ", +Given{*lost});
        }
        std::copy(std::begin(values), std::end(values), data_);
      }

      void fill(const Value& value) const { std::fill_n(data_, count(), value); }

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
#endif
      /// The value at this index, or the part there if more dimensions follow.
      decltype(auto) operator[](std::size_t index) const
#ifdef __clang__
          __attribute__((diagnose_if(kSize != kVariable && index >= kLength, "index out of range", "error")))
#endif
      {
        detail::checkIndex(tensor_, index, size());
        if constexpr (kIsRow) {
          return data_[index];
        } else {
          typename View<T, kInner...>::Shape inner{};
          std::copy(shape_.begin() + 1, shape_.end(), inner.begin());
          return View<T, kInner...>(tensor_, data_ + index * countFrom(1), inner);
        }
      }
#ifdef __clang__
#pragma clang diagnostic pop
#endif

      /// As `operator[]`, for an index that every compiler checks. Also serves `auto [px, py] = row`.
      template <std::size_t kIndex>
      decltype(auto) get() const {
        static_assert(kSize == kVariable || kIndex < kLength, "index out of range");
        return (*this)[kIndex];
      }

      /// The size of the first dimension.
      std::size_t size() const { return kSize == kVariable ? static_cast<std::size_t>(shape_[0]) : kLength; }
      bool empty() const { return size() == 0; }
      const Shape& shape() const { return shape_; }
      auto begin() const { return iteratorAt(0); }
      auto end() const { return iteratorAt(size()); }

      /// All the values as one row.
      View<T, kVariable> flat() const { return {tensor_, data_, {{static_cast<std::int64_t>(count())}}}; }

      /// Prints the first values, for a log.
      friend std::ostream& operator<<(std::ostream& out, const View& view) {
        constexpr std::size_t kShown = 16;
        out << '[';
        for (std::size_t index = 0; index < std::min(view.count(), kShown); ++index) {
          out << (index > 0 ? ", " : "");
          if constexpr (std::is_same_v<Value, std::string>)
            out << view.data_[index];
          else
            out << +view.data_[index];
        }
        return out << (view.count() > kShown ? ", ...]" : "]");
      }

    private:
      std::size_t countFrom(std::size_t axis) const {
        constexpr Shape kDims{{kSize, kInner...}};
        std::size_t product = 1;
        for (; axis < kDims.size(); ++axis)
          product *= static_cast<std::size_t>(kDims[axis] == kVariable ? shape_[axis] : kDims[axis]);
        return product;
      }

      std::size_t count() const { return countFrom(0); }

      auto iteratorAt(std::size_t index) const {
        if constexpr (kIsRow)
          return data_ + index;
        else
          return detail::Cursor<View>(*this, index);
      }

      std::string_view tensor_;
      T* data_;
      Shape shape_;
    };
  }  // namespace library
}  // namespace sonic

template <typename T, std::int64_t kSize, std::int64_t... kInner>
struct std::tuple_size<sonic::library::View<T, kSize, kInner...>>
    : std::integral_constant<std::size_t, (kSize < 0 ? 0 : kSize)> {};

template <std::size_t kIndex, typename T, std::int64_t kSize, std::int64_t... kInner>
struct std::tuple_element<kIndex, sonic::library::View<T, kSize, kInner...>> {
  using type = decltype(std::declval<sonic::library::View<T, kSize, kInner...>>().template get<kIndex>());
};
