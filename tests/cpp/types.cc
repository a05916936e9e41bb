// Uses the headers of tests/configs as a client other than CMSSW's would. It prints each check that fails.

#include "Awkward.h"
#include "Datatypes.h"
#include "Labelled.h"
#include "Linked.h"
#include "Optional.h"
#include "Rows.h"
#include "Shapes.h"
#include "Tagger.h"
#include "Tau.h"

#include <cmath>
#include <iostream>
#include <numeric>

namespace {
  using Bytes = std::vector<std::uint8_t>;
  using Floats = std::vector<float>;
  using Shape = std::vector<std::int64_t>;

  int failures = 0;

  void check(bool holds, int line = __builtin_LINE()) {
    if (!holds) {
      std::cerr << "the check on line " << line << " fails\n";
      ++failures;
    }
  }

  template <typename Act>
  void checkRefusal(const std::string& expected, Act act, int line = __builtin_LINE()) {
    std::string found = "no error";
    try {
      act();
    } catch (const sonic::Error& error) {
      found = error.what();
    }
    if (found != expected)
      std::cerr << found << '\n';
    check(found == expected, line);
  }

  template <typename Range>
  Floats floats(const Range& range) {
    return Floats(range.begin(), range.end());
  }

  struct Sent {
    std::string datatype;
    Shape shape;
    Bytes bytes;
  };

  /// What a client would send for one entry of an input.
  template <typename Inputs>
  Sent sent(const Inputs& inputs, std::string_view name, std::size_t entry = 0) {
    Sent found;
    inputs.forEach([&](const auto& column) {
      if (column.tensor().name == name && column.has(entry)) {
        const auto& shape = column.shape(entry);
        found = {std::string(column.kDatatype), Shape(shape.begin(), shape.end()), column.bytes(entry)};
      }
    });
    return found;
  }

  /// The reply of a model whose output `x_out` is its input `x`.
  template <typename Model>
  typename Model::Outputs echo(const typename Model::Inputs& inputs) {
    typename Model::Outputs outputs;
    outputs.forEach([&](auto& column) {
      const std::string_view name = column.tensor().name;
      for (std::size_t entry = 0; entry < inputs.size(); ++entry) {
        const Sent input = sent(inputs, name.substr(0, name.size() - 4), entry);
        if (!input.shape.empty())
          column.appendBytes(input.shape, input.bytes.data(), input.bytes.size());
      }
    });
    return outputs;
  }

  // One entry of this model takes hundreds of kilobytes.
  static_assert(sizeof(sonic::TauInputs) + sizeof(sonic::TauEntry) + sizeof(sonic::TauOutputs) < 4096);

  void entriesStartAsZerosAndStayWhereTheyAre() {
    sonic::RowsInputs inputs;
    auto first = inputs.push();
    for (int count = 0; count < 100; ++count)
      inputs.push().row.fill(7);
    const double wide = 2.5;
    first.row = {1, wide, 3.f};
    inputs.push().row = std::array<float, 3>{{4, 5, 6}};
    const auto outputs = echo<sonic::RowsModel>(inputs);
    check(outputs.size() == 102 && floats(outputs.row_out()[0]) == Floats{1, 2.5, 3});
    const auto [x, y, z] = outputs.row_out()[101];
    check(x == 4 && y == 5 && z == 6);

    inputs.clear();
    check(inputs.empty() && floats(inputs.push().row) == Floats{0, 0, 0});
    check(floats(inputs.push().row) == Floats{0, 0, 0});
  }

  void lengthsAndIndicesAreCheckedAtRunTime() {
    sonic::RowsInputs inputs;
    const auto row = inputs.push().row;
    checkRefusal("tensor `row`: 2 values do not fill the shape [3]", [&] { row.assign(Floats{1, 2}); });
    checkRefusal("tensor `row`: 4 values do not fill the shape [3]", [&] { row.assign(Floats{1, 2, 3, 4}); });
    for (const int index : {3, -1}) {
      const auto message = "tensor `row`: index " + std::to_string(index) + " is out of range for a size of 3";
      checkRefusal(message, [&] { row[index] = 1; });
    }
    checkRefusal("tensor `row_out`: index 0 is out of range for a size of 0",
                 [] { sonic::RowsOutputs().row_out()[0]; });
  }

  void variableDimensionsAreGivenOnce() {
    sonic::ShapesInputs inputs;
    auto entry = inputs.push();
    const auto [eta, phi] = entry.columns.shape(3);
    eta = {1, 2, 3};
    phi[2] = 6;
    checkRefusal("tensor `columns`: 2 values do not fill the shape [3]", [row = eta] { row = {1, 2}; });
    checkRefusal("tensor `columns`: entry 0 already has its shape", [&] { entry.columns.shape(4); });
    checkRefusal("tensor `rows`: the shape [-2, 3] does not fit [-1, 3]", [&] { entry.rows.shape(-2); });
    checkRefusal("tensor `image`: the shape [4294967296, 4294967296, 3] is past the limit of 2 GiB an entry",
                 [&] { entry.image.shape(1L << 32, 1L << 32); });
    check(entry.rows.shape(0).empty());
    const auto mixed = entry.mixed.shape(3, 4);
    std::iota(mixed.flat().begin(), mixed.flat().end(), 0);
    entry.words.shape(1)[0] = {"ab", ""};

    check(sent(inputs, "mixed").shape == Shape{2, 3, 2, 4, 1});
    check(sent(inputs, "words").bytes == Bytes{2, 0, 0, 0, 'a', 'b', 0, 0, 0, 0});
    const auto outputs = echo<sonic::ShapesModel>(inputs);
    check(outputs.columns_out().values() == Floats{1, 2, 3, 0, 0, 6});
    check(outputs.mixed_out()[0][1][2][0][3][0] == 24 + 16 + 3);
    check(outputs.words_out()[0][0][0] == "ab" && outputs.rows_out()[0].empty());
    Floats firsts;
    for (auto row = outputs.columns_out()[0].begin(); row != outputs.columns_out()[0].end(); ++row)
      firsts.push_back((*row)[0]);
    check(firsts == Floats{1, 0});
  }

  void optionalInputsMayBeLeftOut() {
    sonic::OptionalInputs inputs;
    inputs.push().offsets.include() = {1, 258};
    inputs.push();
    check(sent(inputs, "offsets", 0).bytes == Bytes{1, 0, 0, 0, 2, 1, 0, 0});
    inputs.forEach([](const auto& column) {
      check(column.has(1) == !column.tensor().optional);
      if (column.tensor().name == "more")
        checkRefusal("tensor `more`: entry 1 was never filled", [&] { column.values(1); });
    });
  }

  void everyDatatypeHasItsNameAndBytes() {
    sonic::DatatypesInputs inputs;
    auto entry = inputs.push();
    entry.bool_[0] = {true, false, true};
    entry.int16[0][0] = -2;
    entry.fp16[0] = {1.5, 0, 0};
    entry.bf16[0][0] = 1.5;
    entry.fp64[0][0] = 1.5;
    entry.bool_[1].assign(std::vector<bool>{false, true, true});
    entry.int64[0].assign(std::vector<std::size_t>{1, 2, 3});
    checkRefusal("tensor `uint8`: its type cannot hold 256", [&] { entry.uint8[0].assign(std::vector{0, 255, 256}); });
    checkRefusal("tensor `uint64`: its type cannot hold -1", [&] { entry.uint64[0].assign(std::vector{0, 1, -1}); });
    const auto startsWith = [&](std::string_view name, const Bytes& start) {
      return std::equal(start.begin(), start.end(), sent(inputs, name).bytes.begin());
    };
    check(startsWith("bool", {1, 0, 1, 0, 1, 1}) && startsWith("int16", {0xfe, 0xff}));
    check(startsWith("fp16", {0, 0x3e}) && startsWith("bf16", {0xc0, 0x3f}));
    check(startsWith("fp64", {0, 0, 0, 0, 0, 0, 0xf8, 0x3f}));
    check(echo<sonic::DatatypesModel>(inputs).fp16_out()[0][0][0] == 1.5f);

    std::string names;
    inputs.forEach([&](const auto& column) { names += std::string(column.kDatatype) + " "; });
    check(names == "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64 BF16 BYTES ");
  }

  void aReplyHasToFitTheConfig() {
    sonic::RowsOutputs().forEach([](auto& column) {
      const Floats four(4);
      checkRefusal("tensor `row_out`: the shape [4] does not fit [3]", [&] { column.append(Shape{4}, four); });
      checkRefusal("tensor `row_out`: the shape [1, 3] does not fit [3]", [&] { column.append(Shape{1, 3}, four); });
      checkRefusal("tensor `row_out`: 4 values do not fill the shape [3]", [&] { column.append(Shape{3}, four); });
      checkRefusal("tensor `row_out`: its 13 bytes end inside a value",
                   [&] { column.appendBytes(Shape{3}, four.data(), 13); });
      check(column.empty());
    });
  }

  void scoresGoByLabel() {
    sonic::LabelledInputs inputs;
    auto entry = inputs.push();
    entry.jet = {1, 2, 3, 4, 5, 6};
    entry.tokens.shape(2).assign(Floats{1, 2, 3, 4, 5, 11, 12, 13, 14, 15});
    entry.any.shape(2) = {1, 2};
    const auto outputs = echo<sonic::LabelledModel>(inputs);

    const auto jet = outputs.jet_out_scores().at(0);
    check(jet.b() == 1 && jet.bb() == 2 && jet.b_3() == 4 && jet.white_shark() == 5 && jet.values()[5] == 6);
    check(jet.get("WHITE SHARK") == 5.f && jet.get("b") == 1.f && !jet.get("c") && jet.kLabels.size() == 5);
    check(outputs.tokens_out_scores().size() == 2 && outputs.tokens_out_scores()[1].bb() == 12);
    const auto any = outputs.any_out_scores().at(0);
    check(any.bb() == 2.f && !any.white_shark() && !any.get("WHITE SHARK"));
  }

  void featuresAreNormalisedCutAndPadded() {
    std::vector<sonic::TaggerFeatures> jets(2);
    jets[0].pf_eta = {0.5};
    jets[0].pf_log_pt = {3};
    jets[0].pf_mask = {1};
    jets[1].pf_eta = {1, 2, 3, 4, 5};
    jets[1].pf_log_pt = {NAN, 100, -100, 2e32, 0};
    jets[1].pf_mask = {1, 1, 1, 1, 1};
    jets[1].sv_mass = {1, 2, 3};
    sonic::TaggerInputs inputs;
    inputs.extendFromFeatures(jets);
    inputs.extendFromFeatures({jets[0]});
    const auto outputs = echo<sonic::TaggerModel>(inputs);
    check(floats(outputs.pf_points_out()[0].flat()) == Floats{0.5, 0, 0, 0, 1, -9, -9, -9});
    check(floats(outputs.pf_points_out()[1].flat()) == Floats{1, 2, 3, 4, 1, 5, -2, 1});
    check(floats(outputs.pf_points_out()[2].flat()) == Floats{0.5, 0, 1, -9});
    check(outputs.sv_features_out().values() == Floats{0, 0, 2, 4, 0, 0});

    jets[1].pf_mask.clear();
    checkRefusal("tensor `pf_mask`: in entry 1, `pf_mask` has 0 values, but `pf_eta` has 5",
                 [&] { inputs.extendFromFeatures(jets); });
    inputs.forEach([](const auto& column) { check(column.size() == 3); });
  }

  void linkedDimensionsAgree() {
    sonic::LinkedInputs inputs;
    const auto shaped = inputs.pushShaped(3, 5);
    shaped.ids = {4, 5, 6};
    shaped.types.include().fill(2);
    shaped.free.shape(9);
    for (const auto* name : {"ids", "mask", "words", "types"})
      check(sent(inputs, name).shape == Shape{3});
    check(sent(inputs, "spans").shape == Shape{2, 5, 3});

    const auto entry = inputs.push();
    entry.ids.shape(2);
    checkRefusal("tensor `mask`: entry 1 has 3 for the linked dimension `length`, but `ids` has 2",
                 [&] { entry.mask.shape(3); });
    check(entry.mask.shape(2).size() == 2);

    sonic::LinkedOutputs outputs;
    outputs.forEach([](auto& column) { column.append(Shape{1}, Shape{7}); });
    sonic::Lengths lengths;
    lengths.add(inputs, 0);
    checkRefusal("tensor `tags`: entry 0 has 1 for the linked dimension `length`, but `ids` has 3",
                 [&] { lengths.add(outputs, 0); });
  }

  void awkwardNamesSurvive() {
    check(sonic::AwkwardModel::kName == "9 lives\n*/ ```rust" && sonic::AwkwardModel::kMaxBatchSize == 1000000);
    sonic::AwkwardInputs inputs;
    inputs.push().gen = {1.5};
    check(sent(inputs, "\u0394\u03c6\u202e").datatype == "BF16" && sent(inputs, "../gen").datatype == "FP32");
    check(sent(inputs, "a\"`]\n{}[link] https://example.org <b>").datatype == "UINT8");
    check(sonic::AwkwardLenScores::kLabels[6] == "\"*/");
  }
}  // namespace

int main() {
  entriesStartAsZerosAndStayWhereTheyAre();
  lengthsAndIndicesAreCheckedAtRunTime();
  variableDimensionsAreGivenOnce();
  optionalInputsMayBeLeftOut();
  everyDatatypeHasItsNameAndBytes();
  aReplyHasToFitTheConfig();
  scoresGoByLabel();
  featuresAreNormalisedCutAndPadded();
  linkedDimensionsAgree();
  awkwardNamesSurvive();
  return failures > 0;
}
