#include "needle/train/calibrate.h"

#include "calibrate/gptq.h"
#include "needle/model/kv_cache.h"
#include "network/ends.h"
#include "network/layer.h"

namespace needle::train {
namespace {

// One model on its way through the calibration data. Only the states between layers are kept, so a
// layer runs again for each matrix whose inputs are wanted.
class Stream {
 public:
  enum class Stop { in_proj, out_proj, end };

  Stream(const Archive& archive, const std::vector<const Pack*>& packs, std::size_t longest,
         Workers& workers)
      : archive_(archive), packs_(packs), ends_(archive, /*window=*/0, longest, workers) {
    for (const Pack* pack : packs) states_.push_back(ends_.embed(*pack));
  }

  // Reads the layer's weights as they now are.
  void enter(std::size_t layer) {
    prefix_.reset();
    weights_ = std::make_unique<LayerWeights>(archive_, layer);
  }

  // Returns the input of the product at `stop`, or the next state. Packs come in order.
  Matrix run(std::size_t pack, Stop stop) {
    const bool is_prefix = packs_[pack]->start == 0;
    auto layer =
        std::make_unique<Layer>(context_for(pack), *weights_, is_prefix ? nullptr : prefix_.get());
    Matrix result = layer->begin(states_[pack]);
    if (stop != Stop::in_proj) result = layer->attend(result);
    if (stop == Stop::end) result = layer->finish(result);
    if (is_prefix) prefix_ = std::move(layer);
    return result;
  }

  void pass_layer(std::size_t layer) {
    enter(layer);
    for (std::size_t pack = 0; pack < packs_.size(); ++pack) states_[pack] = run(pack, Stop::end);
  }

  Matrix ngrams(std::size_t pack, std::size_t site) const {
    return look_up_ngrams(context_for(pack),
                          {archive_, archive_.tensor(Role::engram_tables, site), vector_kernels()});
  }

  Matrix outputs(std::size_t pack) const { return ends_.outputs(*packs_[pack], states_[pack]); }

 private:
  Context context_for(std::size_t pack) const { return ends_.context_for(*packs_[pack]); }

  const Archive& archive_;
  const std::vector<const Pack*>& packs_;
  Ends ends_;
  std::vector<Matrix> states_;
  std::unique_ptr<LayerWeights> weights_;
  std::unique_ptr<Layer> prefix_;
};

class Calibrator {
 public:
  Calibrator(const Archive& exact, const Archive& nearest, const Dataset& data, std::size_t threads)
      : g_(exact.geometry()),
        exact_(exact),
        editor_(nearest),
        group_(nearest.tensor(Role::embedding).group),
        families_(pack_examples(data.pointers())),
        longest_(data.longest()),
        workers_(threads) {
    for (const Family& family : families_) {
      packs_.push_back(&family.prefix);
      for (const Pack& rest : family.rests) packs_.push_back(&rest);
    }
  }

  Archive run(const std::function<void(double)>& progress) {
    constexpr double kShareBeforeLayers = 0.25;
    round_embedding();
    for (const Role role : {Role::mhc_phi_pre, Role::mhc_phi_post, Role::mhc_phi_res})
      round_without_inputs(role, 0);
    for (std::size_t site = 0; site < g_.sites.size(); ++site)
      round_without_inputs(Role::engram_tables, site);

    Stream exact(exact_, packs_, longest_, workers_);
    Stream rounded(editor_.archive(), packs_, longest_, workers_);
    for (std::size_t site = 0; site < g_.sites.size(); ++site)
      round_for_inputs(
          {Role::engram_key_proj, Role::engram_value_proj}, site, exact, rounded,
          [site](Stream& stream, std::size_t pack) { return stream.ngrams(pack, site); });
    for (std::size_t layer = 0; layer < g_.layers; ++layer) {
      progress(kShareBeforeLayers + (1 - kShareBeforeLayers) * static_cast<double>(layer) /
                                        static_cast<double>(g_.layers));
      round_layer(layer, exact, rounded);
    }
    return editor_.archive();
  }

 private:
  void round_layer(std::size_t layer, Stream& exact, Stream& rounded) {
    exact.enter(layer);
    rounded.enter(layer);
    round_for_inputs(
        {Role::q_proj, Role::k_proj, Role::v_proj, Role::gate_proj}, layer, exact, rounded,
        [](Stream& stream, std::size_t pack) { return stream.run(pack, Stream::Stop::in_proj); });
    rounded.enter(layer);
    round_for_inputs({Role::out_proj}, layer, exact, rounded, [](Stream& stream, std::size_t pack) {
      return stream.run(pack, Stream::Stop::out_proj);
    });
    if (layer + 1 == g_.layers) return;
    exact.pass_layer(layer);
    rounded.pass_layer(layer);
  }

  // The embedding is also the logits' matrix, so its Hessian is that of their input. The damping is
  // heavy because its rows are inputs too, for which every direction counts.
  void round_embedding() {
    Stream exact(exact_, packs_, longest_, workers_);
    for (std::size_t layer = 0; layer < g_.layers; ++layer) exact.pass_layer(layer);
    Matrix hessian = Matrix::Zero(index(g_.d), index(g_.d));
    for (std::size_t pack = 0; pack < packs_.size(); ++pack)
      if (const Matrix outputs = exact.outputs(pack); outputs.rows() > 0)
        workers_.add_product(hessian, transposed(outputs), plain(outputs));
    round(Gptq(hessian, group_, 1), editor_.archive().tensor(Role::embedding), {});
  }

  // With the identity for a Hessian, the gain is from the search for scales, and from any padding.
  void round_without_inputs(Role role, std::size_t at) {
    const Tensor& tensor = editor_.archive().tensor(role, at);
    const Index cols = index(tensor.shape[1]);
    if (cols % index(group_) != 0)
      return round(Gptq(Matrix::Identity(cols, cols), group_), tensor, {});
    Tensor by_groups = tensor;  // the same bytes, with each group as a row
    by_groups.shape = {tensor.shape[0] * tensor.shape[1] / group_, group_};
    round(Gptq(Matrix::Identity(index(group_), index(group_)), group_), by_groups, {});
  }

  // The matrices share their input, which inputs_of(stream, pack) returns.
  template <typename InputsOf>
  void round_for_inputs(std::initializer_list<Role> roles, std::size_t at, Stream& exact,
                        Stream& rounded, InputsOf inputs_of) {
    InputMoments moments(index(exact_.tensor(*roles.begin(), at).shape[1]));
    for (std::size_t pack = 0; pack < packs_.size(); ++pack)
      moments.add(workers_, inputs_of(exact, pack), inputs_of(rounded, pack));
    const Gptq gptq(moments.hessian(), group_);
    const Matrix refit = moments.refit();
    for (const Role role : roles) round(gptq, editor_.archive().tensor(role, at), refit);
  }

  // `refit` may be empty.
  void round(const Gptq& gptq, const Tensor& tensor, const Matrix& refit) {
    const Eigen::Map<const Matrix> all(
        exact_.tensor(tensor.role, tensor.index).values<float>().data(), index(tensor.shape[0]),
        index(tensor.shape[1]));
    workers_.each((all.rows() + Gptq::kRows - 1) / Gptq::kRows, [&](Index part) {
      const Index first = part * Gptq::kRows;
      const auto some = all.middleRows(first, std::min(Gptq::kRows, all.rows() - first));
      Matrix weights = some;
      if (refit.size() > 0) add_product(weights, plain(some), plain(refit));
      gptq.round(weights, editor_, tensor, first);
    });
  }

  const Geometry& g_;
  const Archive& exact_;
  ArchiveEditor editor_;
  std::size_t group_;
  std::vector<Family> families_;
  std::vector<const Pack*> packs_;  // each prefix, and then its rests
  std::size_t longest_;
  Workers workers_;
};

}  // namespace

Archive calibrate(const Archive& exact, const Archive& nearest, const Dataset& data,
                  std::size_t threads, const std::function<void(double)>& progress) {
  return Calibrator(exact, nearest, data, threads).run(progress);
}

}  // namespace needle::train
