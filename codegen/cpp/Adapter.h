#pragma once

#include "Binding.h"

#include "FWCore/MessageLogger/interface/MessageLogger.h"
#include "FWCore/ParameterSet/interface/ParameterSet.h"
#include "FWCore/ParameterSet/interface/ParameterSetDescription.h"
#include "FWCore/Utilities/interface/Exception.h"
#include "HeterogeneousCore/SonicTriton/interface/TritonClient.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sonic {
  inline namespace library {
    /// Carries a model's typed inputs to CMSSW's client, and its reply back. A module has one as a member.
    template <typename Model>
    class Adapter {
    public:
      using Inputs = typename Model::Inputs;
      using Outputs = typename Model::Outputs;

      /// With the converters that the server or the config names.
      Adapter() {
        spare_.forEach([this](const auto& column) { inputBindings_[column.tensor().name]; });
        outputs_.forEach([this](const auto& column) { outputBindings_[column.tensor().name]; });
      }

      /// With the module's parameters, which `fillPSetDescription` describes.
      explicit Adapter(const edm::ParameterSet& config) : Adapter() {
        isStrict_ = config.getParameter<bool>("strictConversion");
        allowsWrapping_ = config.getParameter<bool>("allowWrapping");
        std::set<std::string> named;
        for (const std::string& choice : config.getParameter<std::vector<std::string>>("converters")) {
          const std::size_t equals = choice.rfind('=');
          if (equals == std::string::npos)
            throw cms::Exception("Configuration") << "converters: `" << choice << "` is not TENSOR=CONVERTER";
          const std::string tensor = choice.substr(0, equals);
          if (!named.insert(tensor).second)
            throw cms::Exception("Configuration") << "converters: `" << tensor << "` is named twice";
          choose(tensor, choice.substr(equals + 1));
        }
      }

      static void fillPSetDescription(edm::ParameterSetDescription& description) {
        description.add<std::vector<std::string>>("converters", {})
            ->setComment("Each is TENSOR=CONVERTER, such as input=ap_fixed<16,6>, and overrides the server's choice");
        description.add<bool>("strictConversion", false)
            ->setComment("Throw even for a value that its converter saturates, or that is not finite");
        description.add<bool>("allowWrapping", false)
            ->setComment("Only warn when a converter wraps a value, or turns a NaN into a number");
      }

      /// An empty batch, which uses the memory of the last one again.
      Inputs inputs() {
        Inputs inputs = std::exchange(spare_, Inputs());
        inputs.forEach([this](auto& column) { inputBindings_.at(column.tensor().name).reclaim(column); });
        return inputs;
      }

      /// Call this once in `acquire`, also when there are no entries.
      void send(Inputs inputs, TritonClient& client, TritonInputMap& tensors) {
        // CMSSW does not reset its client after an exception, so every check comes before the first change to it.
        sent_.reset();
        if (!areInputsMatched_)
          matchInputs(inputs, tensors);
        const auto size = checkedSize(inputs);
        std::vector<Lengths> lengths(Model::kHasLinks ? size : 0);
        addLengths(inputs, lengths);
        bool isRagged = false;
        inputs.forEach([&](const auto& column) {
          refuseOmission(column);
          isRagged |= !column.isRectangular();
          encode(column);
        });

        if (!client.setBatchSize(size)) {
          throw cms::Exception("SonicBatchTooLarge")
              << "model `" << Model::kName << "`: " << size
              << " entries are more than the max_batch_size of the config that modelConfigPath names";
        }
        // A shape for any entry but the first makes the client send a request for each.
        isRagged |= client.batchMode() == TritonBatchMode::Ragged;
        if (size > 0) {
          inputs.forEach([&](const auto& column) { setShapes(column, tensors, isRagged ? size : 1); });
          inputs.forEach([&](auto& column) {
            detail::Binding& binding = inputBindings_.at(column.tensor().name);
            binding.send(column, tensors.at(binding.name()));
          });
        }
        sent_ = Sent{size, isRagged, std::move(lengths)};
        spare_ = std::move(inputs);
      }

      /// Call this once in `produce`, `filter` or `analyze`. The result holds until the next call.
      const Outputs& receive(const TritonOutputMap& tensors) {
        std::optional<Sent> sent = std::exchange(sent_, std::nullopt);
        if (!sent)
          throw cms::Exception("LogicError")
              << "model `" << Model::kName << "`: each receive() needs a send() before it";
        if (!areOutputsMatched_)
          matchOutputs(tensors, sent->size > 0);
        outputs_.clear();
        // With no entries there was no request, and `fromServer` would read through a null pointer.
        if (sent->size > 0) {
          outputs_.forEach([&](auto& column) {
            const detail::Binding& binding = outputBindings_.at(column.tensor().name);
            binding.receive(column, tensors.at(binding.name()), sent->isRagged);
            if (column.size() != sent->size)
              detail::fail(column.tensor().name, "the reply has ", column.size(), " entries, not ", sent->size);
          });
          addLengths(outputs_, sent->lengths);
        }
        return outputs_;
      }

    private:
      using Bindings = std::map<std::string_view, detail::Binding>;

      struct Sent {
        unsigned size;
        bool isRagged;
        /// Those of each entry, if the model has linked dimensions.
        std::vector<Lengths> lengths;
      };

      template <typename Columns>
      static void addLengths(const Columns& columns, std::vector<Lengths>& lengths) {
        for (std::size_t index = 0; index < lengths.size(); ++index)
          lengths[index].add(columns, index);
      }

      void choose(const std::string& tensor, const std::string& converter) {
        if (inputBindings_.count(tensor) + outputBindings_.count(tensor) == 0)
          throw cms::Exception("Configuration")
              << "converters: model `" << Model::kName << "` has no tensor `" << tensor << "`";
        for (Bindings* bindings : {&inputBindings_, &outputBindings_}) {
          if (const auto found = bindings->find(tensor); found != bindings->end())
            found->second.choose(Converter(converter));
        }
      }

      /// A server may take more shapes than we send.
      void matchInputs(const Inputs& inputs, const TritonInputMap& tensors) {
        const auto fits = [](std::int64_t ours, std::int64_t theirs) { return theirs == kVariable || ours == theirs; };
        std::string differences = differencesOf(inputs, [&](const auto& column) {
          detail::Binding& binding = inputBindings_.at(column.tensor().name);
          binding.match(column, tensors);
          compareShape(column, tensors.at(binding.name()).shape(), fits);
        });
        for (const auto& tensor : tensors) {
          if (inputBindings_.count(detail::splitConverter(tensor.first).first) == 0)
            differences +=
                detail::join("\n  tensor `", tensor.first, "`: the server has this input, but the config has not");
        }
        refuseAny(differences);
        areInputsMatched_ = true;
      }

      /// The client has no shapes after an empty batch, and after any other they have the reply's variable sizes.
      void matchOutputs(const TritonOutputMap& tensors, bool hasShapes) {
        const auto fits = [](std::int64_t ours, std::int64_t theirs) { return ours == kVariable || ours == theirs; };
        refuseAny(differencesOf(outputs_, [&](const auto& column) {
          detail::Binding& binding = outputBindings_.at(column.tensor().name);
          binding.match(column, tensors);
          if (hasShapes)
            compareShape(column, tensors.at(binding.name()).shape(), fits);
        }));
        areOutputsMatched_ = hasShapes;
      }

      template <typename Ours, typename Shape, typename Fits>
      static void compareShape(const Ours& column, const Shape& theirs, Fits fits) {
        if (!std::equal(Ours::kDims.begin(), Ours::kDims.end(), theirs.begin(), theirs.end(), fits)) {
          const std::string ours = detail::shapeText(Ours::kDims);
          detail::fail(
              column.tensor().name, "expected the shape ", ours, ", but the server has ", detail::shapeText(theirs));
        }
      }

      /// What `compare` throws for each column, one a line.
      template <typename Columns, typename Compare>
      static std::string differencesOf(const Columns& columns, Compare compare) {
        std::string differences;
        columns.forEach([&](const auto& column) {
          try {
            compare(column);
          } catch (const Error& error) {
            differences += detail::join("\n  ", error.what());
          }
        });
        return differences;
      }

      static void refuseAny(const std::string& differences) {
        if (!differences.empty()) {
          throw cms::Exception("SonicModelMismatch")
              << "model `" << Model::kName
              << "` on the server differs from the config that was compiled in:" << differences;
        }
      }

      /// CMSSW lets a ragged batch past the limit. Then an event would fail only if its shapes happened to agree.
      static unsigned checkedSize(const Inputs& inputs) {
        if (inputs.size() > std::max<std::size_t>(Model::kMaxBatchSize, 1)) {
          throw cms::Exception("SonicBatchTooLarge")
              << "model `" << Model::kName << "`: " << inputs.size() << " entries are more than its max_batch_size of "
              << Model::kMaxBatchSize << (Model::kMaxBatchSize == 0 ? ", which allows one" : "");
        }
        return static_cast<unsigned>(inputs.size());
      }

      template <typename Input>
      static void refuseOmission(const Input& column) {
        for (std::size_t index = 0; column.tensor().optional && index < column.size(); ++index) {
          if (!column.has(index))
            detail::fail(column.tensor().name, "entry ", index, " leaves it out, but CMSSW's client sends every input");
        }
      }

      template <typename Input>
      void encode(const Input& column) {
        detail::Binding& binding = inputBindings_.at(column.tensor().name);
        const Losses losses = binding.encode(column);
        if (losses.overflowed + losses.notFinite == 0)
          return;
        std::ostringstream message;
        message << "model `" << Model::kName << "`, tensor `" << column.tensor().name << "`: `"
                << binding.converter()->name() << "` lost values: " << losses.overflowed << " out of range, "
                << losses.notFinite << " not finite";
        if (isStrict_ || (losses.distorted > 0 && !allowsWrapping_))
          throw cms::Exception("SonicConversion") << message.str();
        edm::LogWarning("SonicConversion") << message.str();
      }

      template <typename Input>
      void setShapes(const Input& column, TritonInputMap& tensors, unsigned entries) const {
        TritonInputData& tensor = tensors.at(inputBindings_.at(column.tensor().name).name());
        for (unsigned index = 0; index < entries; ++index)
          tensor.setShape(std::vector<std::int64_t>(column.shape(index).begin(), column.shape(index).end()), index);
      }

      Bindings inputBindings_;
      Bindings outputBindings_;
      bool areInputsMatched_ = false;
      bool areOutputsMatched_ = false;
      bool isStrict_ = false;
      bool allowsWrapping_ = false;
      std::optional<Sent> sent_;
      /// The last batch, emptied.
      Inputs spare_;
      Outputs outputs_;
    };
  }  // namespace library
}  // namespace sonic
