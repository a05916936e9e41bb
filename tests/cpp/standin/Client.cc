#include "Client.h"

using standin::Shape;

TritonClient::TritonClient() {
  standin::Reply reply = standin::ask({"connect"});
  maxBatchSize_ = std::max<std::size_t>(reply.number(), 1);
  while (!reply.isOver()) {
    const std::string side = reply.text();
    const std::string name = reply.text();
    const std::string datatype = reply.text();
    const Shape dims = reply.array<int64_t>();
    if (side == "input")
      inputs_.try_emplace(name, name, datatype, dims, batching_);
    else
      outputs_.try_emplace(name, name, datatype, dims, batching_);
  }
}

bool TritonClient::setBatchSize(unsigned size) {
  if (batching_.mode == TritonBatchMode::Ragged)
    batching_ = {batching_.mode, size, 1};
  else if (size <= maxBatchSize_)
    batching_ = {batching_.mode, std::min(size, 1U), size};
  return batching_.size() == size;
}

void TritonClient::setBatchMode(TritonBatchMode mode) {
  keepsMode_ = true;
  batching_.mode = mode;
  setBatchSize(batching_.size());
}

void TritonClient::fillPSetDescription(edm::ParameterSetDescription& description) {
  for (const char* key : {"modelName", "modelConfigPath"})
    description.fields.insert(description.fields.end(), {std::string("Client.") + key, "required str", ""});
  description.fields.insert(description.fields.end(), {"Client.timeout", "required int", ""});
  description.add<std::string>("Client.mode", "PseudoAsync");
  description.add<std::string>("Client.modelVersion", "");
  description.add<standin::Fields>("Client.outputs", {});
}

void TritonClient::evaluate() {
  const std::size_t rows = batching_.rowsPerRequest;
  for (unsigned entry = 0; entry < batching_.requests && rows > 0; ++entry) {
    standin::Fields request{"infer", std::to_string(rows)};
    // Trap: every input is sent, whether or not it was filled.
    for (const auto& [name, input] : inputs_) {
      const Shape shape(input.shape(entry).begin(), input.shape(entry).end());
      std::string bytes;
      for (std::size_t row = entry * rows; row < std::min((entry + 1) * rows, input.rows_.size()); ++row)
        bytes += input.rows_[row];
      request.insert(request.end(), {name, input.dname(), standin::bytesOf(shape.data(), shape.size()), bytes});
    }
    for (standin::Reply reply = standin::ask(request); !reply.isOver();) {
      TritonOutputData& output = outputs_.at(reply.text());
      const Shape shape = reply.array<int64_t>();
      if (std::count(output.dims_.begin(), output.dims_.end(), -1) > 0)
        output.shapes_[entry] = shape;
      if (!output.replies_)
        output.replies_ = std::make_unique<std::vector<std::vector<char>>>();
      output.replies_->push_back(reply.array<char>());
    }
  }
}

void TritonClient::reset() {
  batching_.requests = 1;
  if (!keepsMode_)
    batching_.mode = TritonBatchMode::Rectangular;
  for (auto& [name, input] : inputs_) {
    input.isUsed_ = false;
    input.shapes_.clear();
    input.rows_.clear();
    input.holder_.reset();
  }
  for (auto& [name, output] : outputs_) {
    output.isUsed_ = false;
    output.shapes_.clear();
    if (output.replies_)
      output.replies_->clear();
  }
}
