#pragma once

#include "Column.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace sonic {
  inline namespace library {
    /// The named lengths of one entry. Dimensions of one name have one length, be they of inputs or outputs.
    class Lengths {
    public:
      /// Notes the lengths that one entry of the inputs or outputs has. Throws if one is known to be another.
      template <typename... Columns>
      void add(const Batch<Columns...>& batch, std::size_t index) {
        batch.forEach([&](const auto& column) {
          if (!column.tensor().dimNames.empty() && index < column.size() && column.has(index))
            add(column.tensor(), index, column.shape(index));
        });
      }

      template <typename Shape>
      void add(const Tensor& tensor, std::size_t index, const Shape& shape) {
        for (std::size_t axis = 0; axis < std::min(tensor.dimNames.size(), shape.size()); ++axis) {
          const Length own{tensor.dimNames[axis], shape[axis], tensor.name};
          if (own.name.empty())
            continue;
          const auto isOwn = [&](const Length& other) { return other.name == own.name; };
          const auto known = std::find_if(lengths_.begin(), lengths_.end(), isOwn);
          if (known == lengths_.end()) {
            lengths_.push_back(own);
          } else if (known->size != own.size) {
            const auto found =
                detail::join("entry ", index, " has ", own.size, " for the linked dimension `", own.name);
            detail::fail(own.tensor, found, "`, but `", known->tensor, "` has ", known->size);
          }
        }
      }

    private:
      struct Length {
        std::string_view name;
        std::int64_t size;
        /// The first tensor that had this length.
        std::string_view tensor;
      };

      std::vector<Length> lengths_;
    };
  }  // namespace library
}  // namespace sonic
