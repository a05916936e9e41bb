// Sends each record's `hits` and `gain`, and puts what comes back. Its `habit` makes it misbehave in one way.

#include "RecordProducer.h"
#include "Test/Echo/plugins/EchoModel.h"

class EchoProducer : public RecordProducer<sonic::EchoAdapter> {
public:
  explicit EchoProducer(edm::ParameterSet const& config)
      : RecordProducer(config), habit_(config.getParameter<std::string>("habit")) {}

  void acquire(edm::Event const& event, edm::EventSetup const&, Input& input) override {
    const auto& records = event.get(records_);
    if (habit_ == "no adapter")
      return sendShortRows(records.size(), input);
    if (habit_ == "always ragged")
      client_->setBatchMode(TritonBatchMode::Ragged);

    auto inputs = adapter_.inputs();
    for (const auto& record : records) {
      auto entry = inputs.push();
      if (const auto hits = record.find("hits"); hits != record.end()) {
        const auto row = entry.hits.shape(hits->second.size());
        if (habit_ == "logs addresses")
          edm::LogPrint("Echo") << static_cast<const void*>(row.begin());
        row.assign(hits->second);
      }
      if (const auto gain = record.find("gain"); gain != record.end())
        entry.gain.include().assign(gain->second);
    }
    adapter_.send(std::move(inputs), *client_, input);
  }

  void produce(edm::Event& event, edm::EventSetup const&, Output const& output) override {
    if (habit_ == "no adapter") {
      const auto rows = output.at("hits_out").fromServer<float>();
      return event.emplace(numbers_, rows.at(0).begin(), rows.at(0).end());
    }
    const auto& outputs = adapter_.receive(output);
    if (habit_ == "receives twice")
      adapter_.receive(output);

    // Each entry's hits, then its gain.
    std::vector<float> numbers;
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      numbers.insert(numbers.end(), outputs.hits_out()[index].begin(), outputs.hits_out()[index].end());
      numbers.push_back(outputs.gain_out()[index][0]);
    }
    event.emplace(numbers_, numbers);
  }

private:
  /// Promises the client two hits an entry, and gives it one.
  void sendShortRows(std::size_t entries, Input& input) {
    client_->setBatchSize(entries);
    if (entries == 0)
      return;
    input.at("hits").setShape({2});
    for (auto& [name, tensor] : input) {
      const auto rows = tensor.allocate<float>();
      for (auto& row : *rows)
        row.push_back(1);
      tensor.toServer(rows);
    }
  }

  const std::string habit_;
};

DEFINE_FWK_MODULE(EchoProducer);
