// One entry for each channel, and its energy.

#include "RecordProducer.h"
#include "Test/Facile/plugins/FacileModel.h"

class FacileProducer : public RecordProducer<sonic::FacileAdapter> {
public:
  using RecordProducer::RecordProducer;

  void acquire(edm::Event const& event, edm::EventSetup const&, Input& input) override {
    auto inputs = adapter_.inputs();
    for (const auto& channel : event.get(records_))
      inputs.push().input.assign(channel.at("input"));
    adapter_.send(std::move(inputs), *client_, input);
  }

  void produce(edm::Event& event, edm::EventSetup const&, Output const& output) override {
    event.emplace(numbers_, adapter_.receive(output).output_bias_add().values());
  }
};

DEFINE_FWK_MODULE(FacileProducer);
