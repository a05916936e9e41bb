// The stand-in's line to cms_run.py, which reads the configuration and the events, and talks to the server.
#pragma once

#include <cstring>
#include <string>
#include <vector>

namespace standin {
  using Fields = std::vector<std::string>;

  class Reply {
  public:
    explicit Reply(Fields fields) : fields_(std::move(fields)) {}
    bool isOver() const { return position_ == fields_.size(); }
    const std::string& text() { return fields_.at(position_++); }
    std::size_t number() { return std::stoul(text()); }

    template <typename T>
    std::vector<T> array() {
      const std::string& bytes = text();
      std::vector<T> values(bytes.size() / sizeof(T));
      if (!values.empty())
        std::memcpy(values.data(), bytes.data(), bytes.size());
      return values;
    }

  private:
    Fields fields_;
    std::size_t position_ = 0;
  };

  template <typename T>
  std::string bytesOf(const T* values, std::size_t count) {
    const auto* first = reinterpret_cast<const char*>(values);
    return std::string(first, first + count * sizeof(T));
  }

  /// Calls the method of `Job` that the first field names. A message is a count, then each field behind its length.
  Reply ask(const Fields& request);
}  // namespace standin
