// One entry for each jet, from its named features, and its scores by label.

#include "RecordProducer.h"
#include "Test/ParticleNet/plugins/ParticleNetModel.h"

class ParticleNetProducer : public RecordProducer<sonic::ParticleNetAdapter> {
public:
  using RecordProducer::RecordProducer;

  void acquire(edm::Event const& event, edm::EventSetup const&, Input& input) override {
    jets_.clear();
    for (const auto& record : event.get(records_)) {
      auto& jet = jets_.emplace_back();
      jet.pfcand_etarel = record.at("pfcand_etarel");
      jet.pfcand_phirel = record.at("pfcand_phirel");
      jet.pfcand_pt_log_nopuppi = record.at("pfcand_pt_log_nopuppi");
      jet.pfcand_e_log_nopuppi = record.at("pfcand_e_log_nopuppi");
      jet.pfcand_abseta = record.at("pfcand_abseta");
      jet.pfcand_charge = record.at("pfcand_charge");
      jet.pfcand_vtx_ass = record.at("pfcand_VTX_ass");
      jet.pfcand_lost_inner_hits = record.at("pfcand_lostInnerHits");
      jet.pfcand_normchi2 = record.at("pfcand_normchi2");
      jet.pfcand_quality = record.at("pfcand_quality");
      jet.pfcand_dz = record.at("pfcand_dz");
      jet.pfcand_dzsig = record.at("pfcand_dzsig");
      jet.pfcand_dxy = record.at("pfcand_dxy");
      jet.pfcand_dxysig = record.at("pfcand_dxysig");
      jet.pfcand_btag_eta_rel = record.at("pfcand_btagEtaRel");
      jet.pfcand_btag_pt_ratio = record.at("pfcand_btagPtRatio");
      jet.pfcand_btag_p_par_ratio = record.at("pfcand_btagPParRatio");
      jet.pfcand_btag_sip3d_val = record.at("pfcand_btagSip3dVal");
      jet.pfcand_btag_sip3d_sig = record.at("pfcand_btagSip3dSig");
      jet.pfcand_btag_jet_dist_val = record.at("pfcand_btagJetDistVal");
      jet.pfcand_mask = record.at("pfcand_mask");
      jet.sv_etarel = record.at("sv_etarel");
      jet.sv_phirel = record.at("sv_phirel");
      jet.sv_pt_log = record.at("sv_pt_log");
      jet.sv_mass = record.at("sv_mass");
      jet.sv_abseta = record.at("sv_abseta");
      jet.sv_ntracks = record.at("sv_ntracks");
      jet.sv_normchi2 = record.at("sv_normchi2");
      jet.sv_dxy = record.at("sv_dxy");
      jet.sv_dxysig = record.at("sv_dxysig");
      jet.sv_d3d = record.at("sv_d3d");
      jet.sv_d3dsig = record.at("sv_d3dsig");
      jet.sv_mask = record.at("sv_mask");
    }
    auto inputs = adapter_.inputs();
    inputs.extendFromFeatures(jets_);
    adapter_.send(std::move(inputs), *client_, input);
  }

  void produce(edm::Event& event, edm::EventSetup const&, Output const& output) override {
    std::vector<float> numbers;
    auto jet = jets_.begin();
    for (const auto& s : adapter_.receive(output).softmax_scores()) {
      const bool hasParticles = !jet++->pfcand_mask.empty();
      for (const float score : {s.b(), s.bb(), s.c(), s.cc(), s.uds(), s.g(), s.undef(), s.pu()})
        numbers.push_back(hasParticles ? score : 0);
    }
    event.emplace(numbers_, numbers);
  }

private:
  std::vector<sonic::ParticleNetFeatures> jets_;
};

DEFINE_FWK_MODULE(ParticleNetProducer);
