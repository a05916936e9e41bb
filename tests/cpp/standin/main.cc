// Runs one module over the events that cms_run.py gives it.

#include "Framework.h"

#include <cstdlib>
#include <iostream>

namespace standin {
  std::map<std::string, Plugin>& plugins() {
    static std::map<std::string, Plugin> all;
    return all;
  }

  Reply ask(const Fields& request) {
    std::cout << request.size() << '\n';
    for (const std::string& field : request)
      std::cout << field.size() << '\n' << field;
    std::cout.flush();

    const auto readSize = [] {
      std::string line;
      if (!std::getline(std::cin, line))
        std::_Exit(1);
      return std::stoul(line);
    };
    Fields fields(readSize());
    for (std::string& field : fields) {
      field.resize(readSize());
      std::cin.read(field.data(), static_cast<std::streamsize>(field.size()));
    }
    return Reply(std::move(fields));
  }

  std::unique_ptr<Module> makeModule() {
    for (const auto& [name, plugin] : plugins()) {
      edm::ConfigurationDescriptions descriptions{name};
      plugin.describe(descriptions);
    }
    Reply reply = ask({"configure"});
    const Plugin& plugin = plugins().at(reply.text());
    edm::ParameterSet config;
    while (!reply.isOver()) {
      Fields& values = config.values[reply.text()];
      for (std::size_t count = reply.number(); count > 0; --count)
        values.push_back(reply.text());
    }
    return plugin.make(config);
  }

  edm::Event readEvent(Reply& reply) {
    const edm::EventID id{reply.number()};
    std::vector<Record> records;
    while (!reply.isOver()) {
      Record& record = records.emplace_back();
      for (std::size_t count = reply.number(); count > 0; --count) {
        const std::string name = reply.text();
        record[name] = reply.array<float>();
      }
    }
    return {id, std::move(records)};
  }
}  // namespace standin

int main() try {
  const auto module = standin::makeModule();
  module->beginStream();
  for (auto reply = standin::ask({"begin_event"}); !reply.isOver(); reply = standin::ask({"begin_event"})) {
    edm::Event event = standin::readEvent(reply);
    // As a job does that is told to go on after an exception.
    try {
      standin::ask({"end_event", module->run(event) ? "passed" : "rejected"});
    } catch (const std::exception& error) {
      standin::ask({"end_event", error.what()});
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
