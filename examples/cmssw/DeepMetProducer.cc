// DeepMET: an event's missing transverse momentum, from its particle-flow candidates.
// This is the module of a scaffolded package, finished. docs/cmssw.md has the commands that make the rest.

#include "RecoMET/DeepMet/plugins/DeepMetModel.h"

#include "DataFormats/PatCandidates/interface/MET.h"
#include "DataFormats/PatCandidates/interface/PackedCandidate.h"
#include "FWCore/Framework/interface/Event.h"
#include "FWCore/Framework/interface/MakerMacros.h"
#include "FWCore/MessageLogger/interface/MessageLogger.h"
#include "FWCore/ParameterSet/interface/ConfigurationDescriptions.h"
#include "FWCore/ParameterSet/interface/ParameterSet.h"
#include "FWCore/ParameterSet/interface/ParameterSetDescription.h"
#include "FWCore/Utilities/interface/Exception.h"
#include "FWCore/Utilities/interface/InputTag.h"
#include "HeterogeneousCore/SonicTriton/interface/TritonEDProducer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace {
  /// The network's unit of momentum, in GeV.
  constexpr double kNorm = 50;

  // The network knows a category by its position in one of these.
  constexpr std::array<int, 3> kCharges{{-1, 0, 1}};
  constexpr std::array<int, 11> kPdgIds{{-211, -13, -11, 0, 1, 2, 11, 13, 22, 130, 211}};
  constexpr std::array<int, 4> kFromPVs{{0, 1, 2, 3}};

  template <std::size_t kSize>
  float category(const std::array<int, kSize>& known, int value, const char* name) {
    const auto found = std::find(known.begin(), known.end(), value);
    if (found == known.end())
      throw cms::Exception("InvalidCandidate") << "DeepMET knows no " << name << " of " << value;
    return static_cast<float>(found - known.begin());
  }

  /// Real events have NaN and outliers, and one of either would spoil the result.
  float plausible(float value) { return std::abs(value) <= 1e6f ? value : 0; }
}  // namespace

class DeepMetProducer : public TritonEDProducer<> {
public:
  explicit DeepMetProducer(edm::ParameterSet const& config);

  void acquire(edm::Event const& event, edm::EventSetup const&, Input& input) override;
  void produce(edm::Event& event, edm::EventSetup const&, Output const& output) override;

  static void fillDescriptions(edm::ConfigurationDescriptions& descriptions);

private:
  sonic::DeepMetAdapter adapter_;
  const edm::EDGetTokenT<std::vector<pat::PackedCandidate>> candidatesToken_;
  const edm::EDPutTokenT<pat::METCollection> metToken_;
  const bool ignoreLeptons_;
  const bool truncate_;
  double leptonsPx_ = 0;
  double leptonsPy_ = 0;
};

DeepMetProducer::DeepMetProducer(edm::ParameterSet const& config)
    : TritonEDProducer<>(config),
      adapter_(config),
      candidatesToken_(consumes<std::vector<pat::PackedCandidate>>(config.getParameter<edm::InputTag>("src"))),
      metToken_(produces<pat::METCollection>()),
      ignoreLeptons_(config.getParameter<bool>("ignoreLeptons")),
      truncate_(config.getParameter<bool>("truncate")) {}

void DeepMetProducer::acquire(edm::Event const& event, edm::EventSetup const&, Input& input) {
  auto inputs = adapter_.inputs();
  auto entry = inputs.push();
  leptonsPx_ = leptonsPy_ = 0;

  std::size_t row = 0;
  for (const auto& pf : event.get(candidatesToken_)) {
    if (row == entry.input.size()) {
      if (!truncate_)
        throw cms::Exception("DeepMetProducer")
            << "DeepMET takes " << row << " candidates, but the event has more. `truncate` leaves out the rest";
      edm::LogWarning("DeepMetProducer") << "DeepMET takes " << row << " candidates, so the rest are dropped";
      break;
    }
    if (ignoreLeptons_ && (std::abs(pf.pdgId()) == 11 || std::abs(pf.pdgId()) == 13)) {
      leptonsPx_ += pf.px();
      leptonsPy_ += pf.py();
      continue;
    }
    const auto values = entry.input[row];
    values = {
        pf.dxy(), pf.dz(), pf.eta(), pf.mass(), pf.pt() / kNorm, pf.puppiWeight(), pf.px() / kNorm, pf.py() / kNorm};
    std::transform(values.begin(), values.end(), values.begin(), plausible);
    entry.input_cat0[row] = {category(kCharges, pf.charge(), "charge")};
    entry.input_cat1[row] = {category(kPdgIds, pf.pdgId(), "pdgId")};
    entry.input_cat2[row] = {category(kFromPVs, pf.fromPV(), "fromPV")};
    ++row;
  }
  adapter_.send(std::move(inputs), *client_, input);
}

void DeepMetProducer::produce(edm::Event& event, edm::EventSetup const&, Output const& output) {
  const auto [x, y] = adapter_.receive(output).output_bias_add()[0];
  const double px = x * kNorm - leptonsPx_;
  const double py = y * kNorm - leptonsPy_;
  const reco::MET met(reco::Candidate::LorentzVector(px, py, 0, std::hypot(px, py)), {});
  event.emplace(metToken_, pat::METCollection{pat::MET(met)});
}

void DeepMetProducer::fillDescriptions(edm::ConfigurationDescriptions& descriptions) {
  edm::ParameterSetDescription description;
  TritonClient::fillPSetDescription(description);
  sonic::DeepMetAdapter::fillPSetDescription(description);
  description.add<edm::InputTag>("src", edm::InputTag("packedPFCandidates"));
  description.add<bool>("ignoreLeptons", false)
      ->setComment("Keep electrons and muons from the network, and subtract their momenta from its result");
  description.add<bool>("truncate", false)
      ->setComment("Leave out the candidates that the network has no room for, instead of throwing");
  descriptions.addWithDefaultLabel(description);
}

DEFINE_FWK_MODULE(DeepMetProducer);
