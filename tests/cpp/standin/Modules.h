// The base classes of SONIC's modules.
#pragma once

#include "Client.h"

namespace standin {
  class TritonModule : public Module {
  public:
    using Input = TritonInputMap;
    using Output = TritonOutputMap;

    explicit TritonModule(const edm::ParameterSet&) {}
    virtual void acquire(const edm::Event&, const edm::EventSetup&, Input&) = 0;

  protected:
    /// Null in a module's constructor.
    std::unique_ptr<TritonClient> client_;

  private:
    virtual bool finish(edm::Event& event, const Output& output) = 0;

    void beginStream() final { client_ = std::make_unique<TritonClient>(); }

    bool run(edm::Event& event) final {
      return client_->run([&](Input& input) { acquire(event, {}, input); },
                          [&](const Output& output) { return finish(event, output); });
    }
  };
}  // namespace standin

template <typename... Abilities>
class TritonEDProducer : public standin::TritonModule {
public:
  using TritonModule::TritonModule;
  virtual void produce(edm::Event&, const edm::EventSetup&, const Output&) = 0;

private:
  bool finish(edm::Event& event, const Output& output) final {
    produce(event, {}, output);
    return true;
  }
};

template <typename... Abilities>
class TritonEDFilter : public standin::TritonModule {
public:
  using TritonModule::TritonModule;
  virtual bool filter(edm::Event&, const edm::EventSetup&, const Output&) = 0;

private:
  bool finish(edm::Event& event, const Output& output) final { return filter(event, {}, output); }
};

template <typename... Abilities>
class TritonOneEDAnalyzer : public standin::TritonModule {
public:
  explicit TritonOneEDAnalyzer(const edm::ParameterSet& config) : TritonModule(config) {
    if (config.getParameter<std::string>("Client.mode") != "Sync")
      throw cms::Exception("UnsupportedMode") << "an analyzer has only the mode Sync";
  }

  virtual void analyze(const edm::Event&, const edm::EventSetup&, const Output&) = 0;

private:
  bool finish(edm::Event& event, const Output& output) final {
    analyze(event, {}, output);
    return true;
  }
};
