// What the test modules share: they read the source's records, and put one list of numbers.
#pragma once

#include "Modules.h"

template <typename Adapter>
class RecordProducer : public TritonEDProducer<> {
public:
  explicit RecordProducer(edm::ParameterSet const& config) : TritonEDProducer<>(config), adapter_(config) {}

  static void fillDescriptions(edm::ConfigurationDescriptions& descriptions) {
    edm::ParameterSetDescription description;
    TritonClient::fillPSetDescription(description);
    Adapter::fillPSetDescription(description);
    description.add<std::string>("habit", "");
    descriptions.addWithDefaultLabel(description);
  }

protected:
  Adapter adapter_;
  edm::EDGetTokenT<std::vector<standin::Record>> records_;
  edm::EDPutTokenT<std::vector<float>> numbers_;
};
