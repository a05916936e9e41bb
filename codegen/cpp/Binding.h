#pragma once

#include "Converter.h"
#include "InputColumn.h"
#include "OutputColumn.h"

#include "HeterogeneousCore/SonicTriton/interface/TritonData.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace sonic {
  inline namespace library {
    namespace detail {
      /// A server's name for a tensor, split into the bare name and the converter that it asks for.
      inline std::pair<std::string_view, std::optional<std::string_view>> splitConverter(std::string_view name) {
        constexpr std::string_view kMarker = "_DataConverter:";
        const std::size_t position = name.find(kMarker);
        if (position == std::string_view::npos)
          return {name, std::nullopt};
        return {name.substr(0, position), name.substr(position + kMarker.size())};
      }

      /// Carries one of our tensors to or from its counterpart in CMSSW's client.
      class Binding {
      public:
        void choose(const Converter& converter) { chosen_ = converter; }

        /// Finds the server's tensor and the converter for it. Throws if it differs from ours.
        template <typename Ours, typename Map>
        void match(const Ours& column, const Map& tensors) {
          const Tensor& ours = column.tensor();
          name_ = serverNameOf(ours, tensors);
          const std::string& wire = tensors.at(name_).dname();
          try {
            converter_ = converterFor(ours, Ours::kDatatype, wire);
          } catch (const Error& error) {
            fail(ours.name, error.what());
          }
          if (converter_ && converter_->isStandard())
            converter_.reset();
          if (!converter_ && wire != Ours::kDatatype)
            fail(ours.name, "expected ", Ours::kDatatype, ", but the server has ", wire);
          if (converter_ && !std::is_same_v<typename Ours::Element, float>)
            fail(ours.name, "`", converter_->name(), "` converts FP32, but the config has ", Ours::kDatatype);
          if (wire == "BF16")
            fail(ours.name, "the server has BF16, and CMSSW's client has no type for it");
        }

        /// The server's name for the tensor.
        const std::string& name() const { return name_; }
        const std::optional<Converter>& converter() const { return converter_; }

        /// Converts an input, if it needs that, without touching the client.
        template <typename T, std::int64_t... kSizes>
        Losses encode(const InputColumn<T, kSizes...>& column) {
          Losses losses;
          encoded_.reset();
          if constexpr (std::is_same_v<T, Half>) {
            encodeAs<std::uint16_t>(column, [](Half value) { return value.bits; });
          } else if constexpr (std::is_same_v<T, float>) {
            if (converter_) {
              const auto convert = [&](float value) { return converter_->encode(value, losses); };
              withWireType([&](auto wire) { encodeAs<decltype(wire)>(column, convert); });
            }
          }
          return losses;
        }

        /// Hands the client what `encode` made, or else the entries themselves.
        template <typename T, std::int64_t... kSizes>
        void send(InputColumn<T, kSizes...>& column, TritonInputData& tensor) {
          if (encoded_) {
            std::visit([&](auto& rows) { lend(std::move(rows), tensor); }, *encoded_);
            column.clear();
          } else if constexpr (!std::is_same_v<T, Half>) {
            lent_ = lend(column.release(), tensor);
          }
        }

        /// Takes back the memory that `send` lent, if the client is done with it.
        template <typename T, std::int64_t... kSizes>
        void reclaim(InputColumn<T, kSizes...>& column) {
          if (lent_.use_count() == 1)
            column.recycle(std::move(*std::static_pointer_cast<Rows<T>>(lent_)));
          lent_.reset();
        }

        /// Copies a reply to a batch that was not empty, since the client's own rows end with `produce`.
        template <typename T, std::int64_t... kSizes>
        void receive(OutputColumn<T, kSizes...>& column, const TritonOutputData& tensor, bool isRagged) const {
          // Only the first entry has a shape, unless each had a request of its own.
          const auto shape = [&](unsigned index) -> decltype(auto) { return tensor.shape(isRagged ? index : 0); };
          const auto decodeFrom = [&](auto wire, auto decode) {
            std::vector<T> values;
            for (const auto& row : tensor.fromServer<decltype(wire)>()) {
              values.clear();
              std::transform(row.begin(), row.end(), std::back_inserter(values), decode);
              column.append(shape(column.size()), values);
            }
          };
          if constexpr (std::is_same_v<T, Half>) {
            decodeFrom(std::uint16_t{}, Half::fromBits);
          } else if (!converter_) {
            for (const auto& row : tensor.fromServer<T>())
              column.append(shape(column.size()), row);
          } else if constexpr (std::is_same_v<T, float>) {
            withWireType(
                [&](auto wire) { decodeFrom(wire, [&](std::uint32_t bits) { return converter_->decode(bits); }); });
          }
        }

      private:
        template <typename T>
        using Rows = std::vector<std::vector<T>>;

        template <typename Map>
        static std::string serverNameOf(const Tensor& ours, const Map& tensors) {
          std::set<std::string> names;
          for (const auto& tensor : tensors)
            names.insert(tensor.first);
          const auto isOurs = [&](const std::string& name) { return splitConverter(name).first == ours.name; };
          const auto matches = std::count_if(names.begin(), names.end(), isOurs);
          if (matches == 1)
            return *std::find_if(names.begin(), names.end(), isOurs);
          std::string list;
          for (const std::string& name : names)
            list += (list.empty() ? "`" : ", `") + name + "`";
          fail(ours.name, matches == 0 ? "the server has only " : "the server has it twice, in ", list);
        }

        /// The user's choice, or else the server's, has to fit. The config's is passed over where it does not, so that
        /// one plugin can use both kinds of server.
        std::optional<Converter> converterFor(const Tensor& ours,
                                              std::string_view datatype,
                                              std::string_view wire) const {
          std::optional<Converter> converter = chosen_;
          const auto announced = splitConverter(name_).second;
          if (!converter && announced)
            converter.emplace(*announced);
          if (converter && converter->datatype() != wire)
            throw Error(join("`", converter->name(), "` gives ", converter->datatype(), ", but the server has ", wire));
          if (chosen_ && announced && misreads(*announced, *chosen_))
            throw Error(join("the server has `", *announced, "`, and would misread `", chosen_->name(), "`"));
          if (!converter && !ours.converter.empty() && wire != datatype && Converter(ours.converter).datatype() == wire)
            converter.emplace(ours.converter);
          return converter;
        }

        static bool misreads(std::string_view announced, const Converter& ours) {
          try {
            return !Converter(announced).hasLayoutOf(ours);
          } catch (const Error&) {
            // The user's choice is the way to use a server whose name for its converter is unknown here.
            return false;
          }
        }

        /// Calls `act` with a value of the type that CMSSW has for the converter's bits.
        template <typename Act>
        void withWireType(Act act) const {
          if (converter_->datatype() == "UINT8")
            act(std::uint8_t{});
          else if (converter_->datatype() == "UINT32")
            act(std::uint32_t{});
          else
            act(std::uint16_t{});
        }

        template <typename Wire, typename Input, typename Convert>
        void encodeAs(const Input& column, Convert convert) {
          Rows<Wire> rows(column.size());
          for (std::size_t index = 0; index < rows.size(); ++index) {
            rows[index].reserve(column.values(index).size());
            for (const auto value : column.values(index))
              rows[index].push_back(static_cast<Wire>(convert(value)));
          }
          encoded_ = std::move(rows);
        }

        template <typename T>
        static std::shared_ptr<void> lend(Rows<T>&& rows, TritonInputData& tensor) {
          const auto container = tensor.allocate<T>(false);
          *container = std::move(rows);
          tensor.toServer(container);
          return container;
        }

        std::string name_;
        std::optional<Converter> chosen_;
        std::optional<Converter> converter_;
        std::optional<std::variant<Rows<std::uint8_t>, Rows<std::uint16_t>, Rows<std::uint32_t>>> encoded_;
        std::shared_ptr<void> lent_;
      };
    }  // namespace detail
  }  // namespace library
}  // namespace sonic
