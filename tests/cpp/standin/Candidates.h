// The data formats that the DeepMET example reads and writes.
#pragma once

#include "Framework.h"

#include <cmath>

namespace reco {
  struct Candidate {
    struct LorentzVector {
      LorentzVector(double x, double y, double, double) : px(x), py(y) {}
      double px;
      double py;
    };
    struct Point {};
  };

  struct MET {
    MET(const Candidate::LorentzVector& momentum, const Candidate::Point&) : p4(momentum) {}
    Candidate::LorentzVector p4;
  };
}  // namespace reco

namespace pat {
  struct MET : reco::MET {
    MET(const reco::MET& met) : reco::MET(met) {}
  };

  using METCollection = std::vector<MET>;

  inline void report(const MET& met, std::vector<double>& numbers) {
    numbers.insert(numbers.end(), {met.p4.px, met.p4.py});
  }

  class PackedCandidate {
  public:
    enum PVAssoc { NoPV, PVLoose, PVTight, PVUsedInFit, kLargest = 255 };

    explicit PackedCandidate(const standin::Record& record) : record_(&record) {}

    double pt() const { return field("pt"); }
    double eta() const { return field("eta"); }
    double mass() const { return field("mass"); }
    double px() const { return pt() * std::cos(field("phi")); }
    double py() const { return pt() * std::sin(field("phi")); }
    float dxy() const { return field("dxy"); }
    float dz() const { return field("dz"); }
    float puppiWeight() const { return field("puppi_weight"); }
    int charge() const { return static_cast<int>(field("charge")); }
    int pdgId() const { return static_cast<int>(field("pdg_id")); }
    PVAssoc fromPV() const { return static_cast<PVAssoc>(static_cast<int>(field("from_pv"))); }

  private:
    float field(const std::string& name) const { return record_->at(name).at(0); }

    const standin::Record* record_;
  };
}  // namespace pat
