#include "needle/train/objective.h"

#include <algorithm>
#include <deque>

#include "network/ends.h"
#include "network/layer.h"

namespace needle::train {

class Objective::Network {
 public:
  Network(const AdaptedModel& model, const LoraLayout& layout, Options options)
      : model_(model),
        layout_(layout),
        workers_(options.threads),
        ends_(model.archive(), options.window, options.longest, workers_) {
    for (std::size_t l = 0; l < model.archive().geometry().layers; ++l)
      weights_.emplace_back(model.archive(), l);
  }

  void set_adapter(std::span<const float> parameters) {
    parameters_ = parameters;
    workers_.each(std::ssize(weights_), [&](Index layer) {
      for (const LoraLayout::Kernel& kernel : layout_.kernels()) {
        model_.merge(model_.archive().tensor(kernel.role, layer),
                     layout_.factors(parameters, kernel, layer), layout_.scale());
        weights_[layer].reload(model_.archive(), kernel.role, layer);
      }
    });
    model_.expect_unchanged();
  }

  // The sum of the losses, whose gradient is added to `gradient` unless that is empty. The prefix
  // runs once in each direction, however many examples follow it.
  double run(const Family& family, std::span<float> gradient) {
    Layers prefix;
    Matrix d_prefix = forward(family.prefix, nullptr, prefix);
    double total = 0;
    for (const Pack& pack : family.rests) {
      Layers layers;
      Matrix d_state;
      total +=
          ends_.loss(pack, forward(pack, &prefix, layers), gradient.empty() ? nullptr : &d_state);
      if (!gradient.empty()) backward(layers, std::move(d_state), gradient);
    }
    d_prefix.setZero();  // no token of a prefix has a loss
    if (!gradient.empty()) backward(prefix, std::move(d_prefix), gradient);
    return total;
  }

 private:
  using Layers = std::deque<Layer>;

  Matrix forward(const Pack& pack, Layers* prefix, Layers& layers) {
    Matrix state = ends_.embed(pack);
    for (std::size_t l = 0; l < weights_.size(); ++l)
      state = layers
                  .emplace_back(ends_.context_for(pack), weights_[l],
                                prefix != nullptr ? &(*prefix)[l] : nullptr)
                  .forward(std::move(state));
    return state;
  }

  void backward(Layers& layers, Matrix d_state, std::span<float> gradient) {
    for (; !layers.empty(); layers.pop_back())
      d_state = layers.back().backward(d_state, [&](const ProductGradients& products) {
        add_gradients(layers.size() - 1, products, gradient);
      });
  }

  // For y = x (W + s A B): dA = s x^T (dy B^T), and dB = s (x A)^T dy. Neither needs dW.
  void add_gradients(std::size_t layer, const ProductGradients& products,
                     std::span<float> gradient) {
    const Columns columns(model_.archive().geometry());
    const Index rank = index(layout_.rank());
    workers_.each(2 * std::ssize(layout_.kernels()), [&](Index task) {
      const LoraLayout::Kernel& kernel = layout_.kernels()[task % layout_.kernels().size()];
      const bool is_out = kernel.role == Role::out_proj;
      const Matrix& x = is_out ? products.out_proj_input : products.in_proj_input;
      const auto d_y = (is_out ? products.d_out_proj_output : products.d_in_proj_output)
                           .middleCols(columns.first_of(kernel.role), index(kernel.out));
      const std::size_t a = layout_.a_offset(kernel, layer);
      const std::size_t b = layout_.b_offset(kernel, layer);
      if (task < std::ssize(layout_.kernels())) {
        const Matrix d_low = product(
            plain(d_y), transposed(Eigen::Map<const Matrix>(&parameters_[b], rank, d_y.cols())));
        add_product(Eigen::Map<Matrix>(&gradient[a], x.cols(), rank), transposed(x), plain(d_low),
                    layout_.scale());
      } else {
        const Matrix low =
            product(plain(x), plain(Eigen::Map<const Matrix>(&parameters_[a], x.cols(), rank)));
        add_product(Eigen::Map<Matrix>(&gradient[b], rank, d_y.cols()), transposed(low), plain(d_y),
                    layout_.scale());
      }
    });
  }

  const AdaptedModel& model_;
  const LoraLayout& layout_;
  Workers workers_;
  Ends ends_;
  std::vector<LayerWeights> weights_;
  std::span<const float> parameters_;
};

Objective::Objective(const AdaptedModel& model, const LoraLayout& layout, Options options)
    : network_(std::make_unique<Network>(model, layout, options)) {}

Objective::~Objective() = default;

void Objective::set_adapter(std::span<const float> parameters) {
  network_->set_adapter(parameters);
}

double Objective::loss(std::span<const Example* const> examples, std::span<float> gradient) {
  std::ranges::fill(gradient, 0.0F);
  double total = 0;
  for (const Family& family : pack_examples(examples)) total += network_->run(family, gradient);
  std::size_t targets = 0;
  for (const Example* example : examples)
    for (const auto& [start, end] : example->answers) targets += end - start;
  for (float& value : gradient) value /= static_cast<float>(targets);
  return total / static_cast<double>(targets);
}

}  // namespace needle::train
