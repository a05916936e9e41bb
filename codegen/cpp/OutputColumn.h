#pragma once

#include "Column.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <vector>

namespace sonic {
  inline namespace library {
    /// One output, with a view for each entry. It owns its values.
    template <typename T, std::int64_t... kSizes>
    class OutputColumn : public Column<T, kSizes...> {
    public:
      using Column<T, kSizes...>::Column;
      using Shape = typename Column<T, kSizes...>::Shape;

      View<const T, kSizes...> operator[](std::size_t index) const {
        detail::checkIndex(this->tensor().name, index, size());
        return {this->tensor().name, values_.data() + entries_[index].offset, entries_[index].shape};
      }

      std::size_t size() const { return entries_.size(); }
      bool empty() const { return entries_.empty(); }
      auto begin() const { return detail::Cursor<const OutputColumn&>(*this, 0); }
      auto end() const { return detail::Cursor<const OutputColumn&>(*this, size()); }

      bool has(std::size_t index) const { return index < size(); }
      Shape shape(std::size_t index) const { return (*this)[index].shape(); }

      /// The values of all entries, one after the other.
      const std::vector<T>& values() const { return values_; }

      /// Adds an entry of a reply. Throws unless the shape fits the config and the values fill it.
      template <typename Sizes, typename Values>
      void append(const Sizes& sizes, const Values& values) {
        static_assert(std::is_same_v<std::decay_t<decltype(*std::begin(values))>, T>, "the values have another type");
        Shape shape{};
        if (static_cast<std::size_t>(std::size(sizes)) != shape.size())
          this->refuseShape(sizes);
        std::copy(std::begin(sizes), std::end(sizes), shape.begin());
        const auto given = static_cast<std::size_t>(std::size(values));
        if (given != this->countOf(shape))
          detail::fail(this->tensor().name, given, " values do not fill the shape ", detail::shapeText(shape));
        entries_.push_back({values_.size(), shape});
        values_.insert(values_.end(), std::begin(values), std::end(values));
      }

      /// As `append`, from values as Triton's protocol has them on a little-endian machine.
      template <typename Sizes>
      void appendBytes(const Sizes& sizes, const void* data, std::size_t size) {
        std::string_view unread(static_cast<const char*>(data), size);
        const auto read = [&](std::size_t count) {
          if (count > unread.size())
            detail::fail(this->tensor().name, "its ", size, " bytes end inside a value");
          const std::string_view part = unread.substr(0, count);
          unread.remove_prefix(count);
          return part;
        };
        std::vector<T> values;
        while (!unread.empty()) {
          if constexpr (std::is_same_v<T, std::string>) {
            std::uint32_t length = 0;
            std::memcpy(&length, read(sizeof(length)).data(), sizeof(length));
            values.emplace_back(read(length));
          } else {
            std::memcpy(static_cast<void*>(&values.emplace_back()), read(sizeof(T)).data(), sizeof(T));
          }
        }
        append(sizes, values);
      }

      void clear() {
        entries_.clear();
        values_.clear();
      }

    private:
      struct Entry {
        std::size_t offset;
        Shape shape;
      };

      std::vector<Entry> entries_;
      std::vector<T> values_;
    };
  }  // namespace library
}  // namespace sonic
