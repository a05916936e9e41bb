// The interface of CMSSW's Triton client, with its traps. Each is marked, and none may be mended here.
#pragma once

#include "Framework.h"

#include <algorithm>
#include <cstdint>
#include <unordered_map>

namespace edm {
  /// The rows of releases up to 15_0: no `data()`, no assignment, and a signed size.
  template <typename Iterator>
  class Span {
  public:
    Span(Iterator first, Iterator last) : first_(first), last_(last) {}
    Iterator begin() const { return first_; }
    Iterator end() const { return last_; }
    auto size() const { return last_ - first_; }
    const auto& operator[](std::size_t index) const { return first_[index]; }

  private:
    const Iterator first_;
    const Iterator last_;
  };
}  // namespace edm

enum class TritonBatchMode { Rectangular, Ragged };

template <typename T>
using TritonInputContainer = std::shared_ptr<std::vector<std::vector<T>>>;
template <typename T>
using TritonOutput = std::vector<edm::Span<const T*>>;

class TritonClient;

namespace standin {
  using Shape = std::vector<int64_t>;

  /// What the client and its tensors share.
  struct Batching {
    std::size_t size() const { return requests * rowsPerRequest; }

    TritonBatchMode mode = TritonBatchMode::Rectangular;
    std::size_t requests = 1;
    std::size_t rowsPerRequest = 1;
  };

  /// The datatypes that a C++ type may carry. Other types do not compile.
  inline Fields datatypesOf(char*) { return {"BOOL"}; }
  inline Fields datatypesOf(uint8_t*) { return {"UINT8"}; }
  inline Fields datatypesOf(uint16_t*) { return {"UINT16", "FP16"}; }
  inline Fields datatypesOf(uint32_t*) { return {"UINT32"}; }
  inline Fields datatypesOf(uint64_t*) { return {"UINT64"}; }
  inline Fields datatypesOf(int8_t*) { return {"INT8"}; }
  inline Fields datatypesOf(int16_t*) { return {"INT16"}; }
  inline Fields datatypesOf(int32_t*) { return {"INT32"}; }
  inline Fields datatypesOf(int64_t*) { return {"INT64"}; }
  inline Fields datatypesOf(float*) { return {"FP32"}; }
  inline Fields datatypesOf(double*) { return {"FP64"}; }

  class Tensor {
  public:
    Tensor(std::string name, std::string datatype, Shape dims, Batching& batching)
        : name_(std::move(name)), datatype_(std::move(datatype)), dims_(std::move(dims)), batching_(batching) {}

    const std::string& dname() const { return datatype_; }

    edm::Span<Shape::const_iterator> shape(unsigned entry = 0) const {
      // Trap: an empty batch has no shapes, nor has a rectangular one past its first entry.
      if (entry >= batching_.requests)
        throw std::out_of_range(name_ + " has no shape for entry " + std::to_string(entry));
      const Shape& shape = shapes_.count(entry) > 0 ? shapes_.at(entry) : dims_;
      return {shape.begin(), shape.end()};
    }

  protected:
    friend class ::TritonClient;

    std::size_t rowLength(unsigned entry) const {
      std::size_t length = 1;
      for (const int64_t size : shape(entry))
        length *= static_cast<std::size_t>(std::max<int64_t>(size, 0));
      return length;
    }

    template <typename T>
    void use() const {
      const Fields datatypes = datatypesOf(static_cast<T*>(nullptr));
      if (std::count(datatypes.begin(), datatypes.end(), datatype_) == 0)
        throw cms::Exception("TritonDataError") << name_ << " is " << datatype_ << ", not " << datatypes[0];
      if (isUsed_)
        throw cms::Exception("TritonDataError") << name_ << " was already used in this event";
      isUsed_ = true;
    }

    std::string name_;
    std::string datatype_;
    Shape dims_;
    Batching& batching_;
    std::map<unsigned, Shape> shapes_;
    mutable bool isUsed_ = false;
  };
}  // namespace standin

class TritonInputData : public standin::Tensor {
public:
  using Tensor::Tensor;

  void setShape(const std::vector<int64_t>& shape, unsigned entry = 0) {
    const auto fits = [](int64_t dim, int64_t size) { return dim == -1 || dim == size; };
    if (!std::equal(dims_.begin(), dims_.end(), shape.begin(), shape.end(), fits))
      throw cms::Exception("TritonDataError") << name_ << " cannot take this shape";
    shapes_[entry] = shape;
    // Trap: this changes the mode and the batch size, and heeds no maximum.
    if (entry > 0)
      batching_ = {TritonBatchMode::Ragged, std::max<std::size_t>(batching_.requests, entry + 1), 1};
  }

  template <typename T>
  TritonInputContainer<T> allocate(bool reserve = true) {
    auto rows = std::make_shared<std::vector<std::vector<T>>>(batching_.size());
    for (auto& row : *rows)
      row.reserve(reserve ? rowLength(0) : 0);
    return rows;
  }

  template <typename T>
  void toServer(TritonInputContainer<T> rows) {
    if (rows->size() != batching_.size())
      throw cms::Exception("TritonDataError") << name_ << " has " << rows->size() << " rows, not " << batching_.size();
    use<T>();
    // Traps: a row's length is never checked, and its memory is read only when the request leaves.
    for (std::size_t index = 0; index < rows->size(); ++index) {
      const std::size_t length = rowLength(index / batching_.rowsPerRequest);
      rows_.emplace_back(reinterpret_cast<const char*>((*rows)[index].data()), length * sizeof(T));
    }
    holder_ = rows;
  }

private:
  friend class TritonClient;

  std::vector<std::string_view> rows_;
  std::shared_ptr<void> holder_;
};

class TritonOutputData : public standin::Tensor {
public:
  using Tensor::Tensor;

  /// Trap: the rows point into the reply, which is freed when `produce` returns.
  template <typename T>
  TritonOutput<T> fromServer() const {
    use<T>();
    TritonOutput<T> rows;
    // Trap: this is null until a request has been sent.
    for (unsigned entry = 0; entry < replies_->size(); ++entry) {
      const auto* first = reinterpret_cast<const T*>((*replies_)[entry].data());
      for (std::size_t row = 0; row < batching_.rowsPerRequest; ++row, first += rowLength(entry))
        rows.emplace_back(first, first + rowLength(entry));
    }
    return rows;
  }

private:
  friend class TritonClient;

  std::unique_ptr<std::vector<std::vector<char>>> replies_;
};

using TritonInputMap = std::unordered_map<std::string, TritonInputData>;
using TritonOutputMap = std::unordered_map<std::string, TritonOutputData>;

class TritonClient {
public:
  /// Names, types and shapes come from the server, and the maximum from the local config.
  TritonClient();

  /// Trap: the size survives into the next event. Above the maximum this keeps the old one, as older releases do.
  bool setBatchSize(unsigned size);
  TritonBatchMode batchMode() const { return batching_.mode; }
  void setBatchMode(TritonBatchMode mode);

  static void fillPSetDescription(edm::ParameterSetDescription& description);

  /// Runs one event. Trap: an exception from a step leaves the tensors as they are.
  template <typename Acquire, typename Finish>
  bool run(Acquire acquire, Finish finish) {
    acquire(inputs_);
    evaluate();
    const bool passes = finish(outputs_);
    reset();
    return passes;
  }

private:
  void evaluate();
  void reset();

  standin::Batching batching_;
  bool keepsMode_ = false;
  std::size_t maxBatchSize_;
  TritonInputMap inputs_;
  TritonOutputMap outputs_;
};
