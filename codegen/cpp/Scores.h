#pragma once

#include "View.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace sonic {
  inline namespace library {
    /// One set of an output's values. A generated class adds a method for each label.
    template <typename T, std::int64_t kSize>
    class Scores {
    public:
      /// How many values a set has, or `kVariable`.
      static constexpr std::int64_t kWidth = kSize;

      Scores(std::string_view tensor, const T* data, std::size_t size) : tensor_(tensor), data_(data), size_(size) {}

      /// Every value, with a label or without.
      View<const T, kWidth> values() const { return {tensor_, data_, {{static_cast<std::int64_t>(size_)}}}; }

    protected:
      std::optional<T> scoreAt(std::size_t index) const {
        return index < size_ ? std::optional<T>(data_[index]) : std::nullopt;
      }

      template <typename Labels>
      std::optional<T> scoreOf(const Labels& labels, std::string_view label) const {
        const auto found = std::find(labels.begin(), labels.end(), label);
        return found == labels.end() ? std::nullopt : scoreAt(static_cast<std::size_t>(found - labels.begin()));
      }

    private:
      std::string_view tensor_;
      const T* data_;
      std::size_t size_;
    };

    namespace detail {
      /// One set for every `Named::kWidth` values, or for each entry if the width is variable.
      template <typename Named, typename Output>
      std::vector<Named> scoresOf(const Output& output) {
        std::vector<Named> sets;
        for (const auto entry : output) {
          const auto values = entry.flat();
          if constexpr (Named::kWidth == kVariable) {
            sets.emplace_back(output.tensor().name, values.begin(), values.size());
          } else {
            for (auto* first = values.begin(); first != values.end(); first += Named::kWidth)
              sets.emplace_back(output.tensor().name, first, Named::kWidth);
          }
        }
        return sets;
      }

    }  // namespace detail
  }  // namespace library
}  // namespace sonic
