// As much of CMSSW's framework as a SONIC module sees.
#pragma once

#include "Pipe.h"

#include <any>
#include <list>
#include <map>
#include <memory>
#include <sstream>
#include <type_traits>

namespace cms {
  class Exception : public std::exception {
  public:
    explicit Exception(const std::string& category) : text_(category + ": ") {}
    const char* what() const noexcept override { return text_.c_str(); }

    template <typename T>
    Exception&& operator<<(const T& part) && {
      std::ostringstream text;
      text << part;
      text_ += text.str();
      return std::move(*this);
    }

  private:
    std::string text_;
  };
}  // namespace cms

namespace standin {
  /// A particle, a jet or a channel of the source's event: lists of numbers, by name.
  using Record = std::map<std::string, std::vector<float>>;

  class Log {
  public:
    explicit Log(const std::string& category) { text_ << category << ": "; }
    ~Log() { ask({"log", text_.str()}); }

    template <typename T>
    Log& operator<<(const T& part) {
      text_ << part;
      return *this;
    }

  private:
    std::ostringstream text_;
  };

  /// How an element of a product is reported.
  template <typename T>
  std::enable_if_t<std::is_arithmetic_v<T>> report(T value, std::vector<double>& numbers) {
    numbers.push_back(static_cast<double>(value));
  }
}  // namespace standin

namespace edm {
  using LogPrint = standin::Log;
  using LogWarning = standin::Log;

  struct InputTag {
    explicit InputTag(std::string text) : label(std::move(text)) {}
    std::string label;
  };

  /// A nested parameter has a name such as `Client.mode`.
  struct ParameterSet {
    template <typename T>
    T getParameter(const std::string& name) const {
      const standin::Fields& texts = values.at(name);
      if constexpr (std::is_same_v<T, standin::Fields>)
        return texts;
      else if constexpr (std::is_same_v<T, bool>)
        return texts.at(0) == "True";
      else
        return T(texts.at(0));
    }

    std::map<std::string, standin::Fields> values;
  };

  struct ParameterSetDescription {
    template <typename T>
    ParameterSetDescription* add(const std::string& name, const T& value) {
      if constexpr (std::is_same_v<T, standin::Fields>)
        fields.insert(fields.end(), {name, "list", value.empty() ? "" : value[0]});
      else if constexpr (std::is_same_v<T, bool>)
        fields.insert(fields.end(), {name, "bool", value ? "True" : "False"});
      else if constexpr (std::is_same_v<T, InputTag>)
        fields.insert(fields.end(), {name, "str", value.label});
      else
        fields.insert(fields.end(), {name, "str", value});
      return this;
    }

    void setComment(const std::string&) {}

    /// Each parameter's name, Python type and default.
    standin::Fields fields;
  };

  struct ConfigurationDescriptions {
    void addWithDefaultLabel(const ParameterSetDescription& description) {
      standin::Fields request{"describe", className};
      request.insert(request.end(), description.fields.begin(), description.fields.end());
      standin::ask(request);
    }

    std::string className;
  };

  template <typename T>
  struct EDGetTokenT {};

  template <typename T>
  struct EDPutTokenT {
    std::string instance;
  };

  struct EventID {
    unsigned long long event() const { return number; }
    unsigned long long number;
  };

  struct EventSetup {};

  class Event {
  public:
    Event(EventID id, std::vector<standin::Record> records) : id_(id), records_(std::move(records)) {}

    EventID id() const { return id_; }

    /// Every collection is made from the source's records.
    template <typename T>
    const T& get(EDGetTokenT<T>) const {
      if constexpr (std::is_constructible_v<typename T::value_type, const standin::Record&>)
        return std::any_cast<const T&>(products_.emplace_back(T(records_.begin(), records_.end())));
      else
        throw cms::Exception("ProductNotFound") << "the source has no such collection";
    }

    template <typename T, typename... Arguments>
    void emplace(const EDPutTokenT<T>& token, Arguments&&... arguments) {
      std::vector<double> numbers;
      for (const auto& element : T(std::forward<Arguments>(arguments)...)) {
        using standin::report;
        report(element, numbers);
      }
      standin::ask({"put", token.instance, standin::bytesOf(numbers.data(), numbers.size())});
    }

  private:
    EventID id_;
    std::vector<standin::Record> records_;
    mutable std::list<std::any> products_;
  };
}  // namespace edm

namespace standin {
  class Module {
  public:
    virtual ~Module() = default;
    virtual void beginStream() = 0;
    /// Whether the event passes.
    virtual bool run(edm::Event& event) = 0;

  protected:
    template <typename T>
    edm::EDGetTokenT<T> consumes(const edm::InputTag&) {
      return {};
    }

    template <typename T>
    edm::EDPutTokenT<T> produces(const std::string& instance = "") {
      if (instance.find('_') != std::string::npos)
        throw cms::Exception("IllegalCharacters") << "an instance name has an underscore: " << instance;
      return {instance};
    }
  };

  struct Plugin {
    void (*describe)(edm::ConfigurationDescriptions&);
    std::unique_ptr<Module> (*make)(const edm::ParameterSet&);
  };

  std::map<std::string, Plugin>& plugins();

  template <typename T>
  bool define(const std::string& name) {
    const auto make = [](const edm::ParameterSet& config) -> std::unique_ptr<Module> {
      return std::make_unique<T>(config);
    };
    return plugins().emplace(name, Plugin{T::fillDescriptions, make}).second;
  }
}  // namespace standin

#define DEFINE_FWK_MODULE(Class) const bool isDefined##Class = standin::define<Class>(#Class)
