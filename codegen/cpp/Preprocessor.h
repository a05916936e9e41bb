#pragma once

#include "Half.h"
#include "InputColumn.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>
#include <vector>

namespace sonic {
  inline namespace library {
    namespace detail {
      inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

      template <typename Features>
      struct Feature {
        std::string_view name;
        std::vector<float> Features::* values;
        /// The index of a feature that describes the same particles or vertices.
        std::size_t sameLengthAs;
      };

      /// One row of an input: the index of its feature, and the constants of `preprocess.json`.
      struct FeatureRow {
        std::size_t feature;
        float replaceInfValue;
        float median;
        float normFactor;
        float lowerBound;
        float upperBound;
        float pad;

        float normalize(float value) const {
          // CMSSW treats larger magnitudes like infinities.
          const bool isPlausible = magnitudeBits(value) <= magnitudeBits(1e32f);
          return std::clamp(((isPlausible ? value : replaceInfValue) - median) * normFactor, lowerBound, upperBound);
        }
      };

      /// Makes inputs of the shape `[features, length]` from named features.
      template <typename Features, std::size_t kFeatures>
      class Preprocessor {
      public:
        Preprocessor(const std::array<Feature<Features>, kFeatures>& features, const std::vector<Features>& entries)
            : features_(features), entries_(entries) {}

        /// Throws if features that describe the same objects differ in length.
        template <typename Input, typename Rows>
        void check(const Input& input, const Rows& rows) const {
          for (std::size_t index = 0; index < entries_.size(); ++index) {
            for (const FeatureRow& row : rows) {
              const Feature<Features>& feature = features_[row.feature];
              for (const std::size_t position : {feature.sameLengthAs, rows[0].feature}) {
                const Feature<Features>& other = features_[position];
                const std::size_t found = (entries_[index].*feature.values).size();
                const std::size_t expected = (entries_[index].*other.values).size();
                if (found != expected) {
                  const std::string ours = join("`", feature.name, "` has ", found, " values");
                  fail(input.tensor().name, "in entry ", index, ", ", ours, ", but `", other.name, "` has ", expected);
                }
              }
            }
          }
        }

        /// Appends the entries with one length, that of the longest, so that they share a request.
        template <std::int64_t kRows, std::int64_t kLength, typename Rows>
        void extend(InputColumn<float, kRows, kLength>& input,
                    const Rows& rows,
                    std::size_t minLength,
                    std::size_t maxLength) const {
          std::size_t length = minLength;
          for (const Features& entry : entries_)
            length = std::clamp((entry.*features_[rows[0].feature].values).size(), length, maxLength);
          for (const Features& entry : entries_) {
            const auto tensor = shaped(Slot(input), rows.size(), length);
            for (std::size_t index = 0; index < rows.size(); ++index) {
              const FeatureRow& row = rows[index];
              const std::vector<float>& values = entry.*features_[row.feature].values;
              const auto normalize = [&row](float value) { return row.normalize(value); };
              const float* last = values.data() + std::min(values.size(), length);
              float* padding = std::transform(values.data(), last, tensor[index].begin(), normalize);
              std::fill(padding, tensor[index].end(), row.pad);
            }
          }
        }

      private:
        /// A config may leave either dimension variable, or both.
        template <std::int64_t kRows, std::int64_t kLength>
        static auto shaped(const Slot<float, kRows, kLength>& slot,
                           [[maybe_unused]] std::size_t rows,
                           [[maybe_unused]] std::size_t length) {
          if constexpr (kRows == kVariable && kLength == kVariable)
            return slot.shape(rows, length);
          else if constexpr (kRows == kVariable || kLength == kVariable)
            return slot.shape(kRows == kVariable ? rows : length);
          else
            return slot.include();
        }

        const std::array<Feature<Features>, kFeatures>& features_;
        const std::vector<Features>& entries_;
      };
    }  // namespace detail
  }  // namespace library
}  // namespace sonic
