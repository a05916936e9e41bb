#pragma once

#include "Column.h"
#include "Lengths.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <vector>

namespace sonic {
  inline namespace library {
    template <typename T, std::int64_t... kSizes>
    class Slot;

    /// One input. Each entry has a vector of its own, so a later `push` moves no earlier entry.
    template <typename T, std::int64_t... kSizes>
    class InputColumn : public Column<T, kSizes...> {
    public:
      using Column<T, kSizes...>::Column;
      using Shape = typename Column<T, kSizes...>::Shape;

      std::size_t size() const { return entries_.size(); }

      /// Whether the entry has this input, which it has not if its slot was left alone.
      bool has(std::size_t index) const {
        detail::checkIndex(this->tensor().name, index, size());
        return entries_[index].isGiven;
      }

      /// `shape`, `values` and `bytes` throw if the entry does not have this input.
      const Shape& shape(std::size_t index) const { return given(index).shape; }
      const std::vector<T>& values(std::size_t index) const { return given(index).values; }

      /// A copy of the values as Triton's protocol has them on a little-endian machine.
      std::vector<std::uint8_t> bytes(std::size_t index) const {
        std::vector<std::uint8_t> bytes;
        const auto append = [&bytes](const void* data, std::size_t size) {
          const auto* first = static_cast<const std::uint8_t*>(data);
          bytes.insert(bytes.end(), first, first + size);
        };
        if constexpr (std::is_same_v<T, std::string>) {
          for (const std::string& text : values(index)) {
            const auto length = static_cast<std::uint32_t>(text.size());
            append(&length, sizeof(length));
            append(text.data(), text.size());
          }
        } else {
          append(values(index).data(), values(index).size() * sizeof(T));
        }
        return bytes;
      }

      /// Whether all entries have one shape, and so fit in one request. Throws if one does not have this input.
      bool isRectangular() const {
        bool isSame = true;
        for (std::size_t index = 0; index < size(); ++index)
          isSame &= shape(index) == shape(0);
        return isSame;
      }

      /// Removes the entries and gives their vectors away, for a client that sends them uncopied.
      std::vector<std::vector<T>> release() {
        std::vector<std::vector<T>> released;
        released.reserve(size());
        for (Entry& entry : entries_)
          released.push_back(std::move(entry.values));
        entries_.clear();
        return released;
      }

      /// Takes vectors whose memory later entries may use.
      void recycle(std::vector<std::vector<T>> vectors) {
        std::copy_if(std::make_move_iterator(vectors.begin()),
                     std::make_move_iterator(vectors.end()),
                     std::back_inserter(spare_),
                     [](const std::vector<T>& vector) { return vector.capacity() > 0; });
      }

      void clear() { recycle(release()); }

    private:
      friend class Slot<T, kSizes...>;

      struct Entry {
        std::vector<T> values;
        Shape shape{};
        bool isGiven = false;
      };

      const Entry& given(std::size_t index) const {
        if (!has(index))
          detail::fail(this->tensor().name, "entry ", index, " was never filled");
        return entries_[index];
      }

      View<T, kSizes...> give(std::size_t index, const Shape& shape) {
        // Views of the first shape would be left pointing at freed memory.
        if (has(index))
          detail::fail(this->tensor().name, "entry ", index, " already has its shape");
        const std::size_t count = this->countOf(shape);
        Entry& entry = entries_[index];
        if (!spare_.empty()) {
          entry.values = std::move(spare_.back());
          spare_.pop_back();
        }
        entry.values.assign(count, T{});
        entry.shape = shape;
        entry.isGiven = true;
        return {this->tensor().name, entry.values.data(), shape};
      }

      std::vector<Entry> entries_;
      std::vector<std::vector<T>> spare_;
    };

    /// An entry's place for an input that is optional or has variable dimensions. A slot is filled once.
    template <typename T, std::int64_t... kSizes>
    class Slot {
      using Owner = InputColumn<T, kSizes...>;

    public:
      /// Appends an entry to the column, which must stay where it is while the slot is in use.
      explicit Slot(InputColumn<T, kSizes...>& column) : column_(column), index_(column.size()) {
        column.entries_.emplace_back();
      }

      /// For an input with linked dimensions, whose shape has to agree with the entry's others in `batch`.
      template <typename... Columns>
      Slot(InputColumn<T, kSizes...>& column, const Batch<Columns...>& batch) : Slot(column) {
        addOthers_ = [&batch](Lengths& lengths, std::size_t index) { lengths.add(batch, index); };
      }

      /// Gives the entry these sizes, one for each variable dimension, and returns it filled with zeros.
      template <typename... Sizes>
      View<T, kSizes...> shape(Sizes... sizes) const {
        static_assert(sizeof...(Sizes) == Owner::kVariableDims, "give one size for each variable dimension");
        static_assert((std::is_integral_v<Sizes> && ...), "a size is an integer");
        const std::array<std::int64_t, sizeof...(Sizes)> given{{static_cast<std::int64_t>(sizes)...}};
        auto next = given.begin();
        auto shape = Owner::kDims;
        for (std::int64_t& size : shape) {
          if (size == kVariable && next != given.end())
            size = *next++;
        }
        if (addOthers_ && !column_.has(index_)) {
          Lengths lengths;
          addOthers_(lengths, index_);
          lengths.add(column_.tensor(), index_, shape);
        }
        return column_.give(index_, shape);
      }

      /// Includes an input that has no variable dimension, and returns it filled with zeros.
      View<T, kSizes...> include() const { return shape(); }

    private:
      Owner& column_;
      std::size_t index_;
      std::function<void(Lengths&, std::size_t)> addOthers_;
    };

    /// An optional input of an entry from `pushShaped`, which has given it its sizes.
    template <typename T, std::int64_t... kSizes>
    class Linked {
    public:
      template <typename... Sizes>
      Linked(const Slot<T, kSizes...>& slot, Sizes... sizes) : include_([=] { return slot.shape(sizes...); }) {}

      /// Includes the input, and returns it filled with zeros.
      View<T, kSizes...> include() const { return include_(); }

    private:
      std::function<View<T, kSizes...>()> include_;
    };
  }  // namespace library
}  // namespace sonic
