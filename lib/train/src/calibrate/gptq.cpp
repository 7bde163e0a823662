#include "calibrate/gptq.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include <Eigen/Cholesky>

#include "needle/kernels/cq.h"

namespace needle::train {
namespace {

// Each row is rounded with its groups' lengths times each of these, and the best is kept.
constexpr std::array kScales{0.85F, 0.925F, 1.0F, 1.075F, 1.15F, 1.25F, 1.4F};

// Pads each row to whole groups, and rotates each group.
Matrix rotate_rows(const Matrix& rows, Index group) {
  Matrix rotated = Matrix::Zero(rows.rows(), (rows.cols() + group - 1) / group * group);
  rotated.leftCols(rows.cols()) = rows;
  for (Index i = 0; i < rotated.size(); i += group) vector_kernels().hadamard(&rotated(i), group);
  return rotated;
}

// Inputs that were all zero leave the identity.
Matrix damped(Matrix hessian, float damping) {
  const float mean = hessian.diagonal().mean();
  if (!std::isfinite(mean))
    fail("the model's activations are not finite, so its weights are damaged");
  hessian.diagonal().array() += mean > 0 ? damping * mean : 1;
  return hessian;
}

Matrix inverse_of(const Matrix& positive) {
  return positive.llt().solve(Matrix::Identity(positive.rows(), positive.cols()));
}

// One row's codes and norms, as CqMatrix reads them.
void store_row(const kernels::CqMatrix& layout, std::uint8_t* tensor, Index row,
               const float* levels, const float* norms) {
  std::uint8_t* codes = tensor + row * layout.row_bytes();
  for (std::size_t first = 0; first < layout.padded_cols(); first += 8, codes += layout.bits) {
    std::uint32_t eight = 0;
    for (std::size_t i = 8; i-- > 0;)
      eight = eight << layout.bits |
              static_cast<std::uint32_t>(std::ranges::find(layout.levels, levels[first + i]) -
                                         layout.levels.begin());
    std::memcpy(codes, &eight, layout.bits);
  }
  std::uint8_t* stored =
      tensor + (layout.norms - layout.codes) + row * layout.groups() * sizeof(kernels::Half);
  for (std::size_t g = 0; g < layout.groups(); ++g) {
    const kernels::Half norm = kernels::to_half(std::min(norms[g], 65504.0F));
    std::memcpy(stored + g * sizeof norm, &norm, sizeof norm);
  }
}

}  // namespace

void InputMoments::add(Workers& workers, const Matrix& exact, const Matrix& rounded) {
  const Matrix difference = exact - rounded;
  workers.add_product(hessian_, transposed(rounded), plain(rounded));
  workers.add_product(drift_, transposed(difference), plain(rounded));
}

Matrix InputMoments::refit() const {
  return product(plain(drift_), plain(inverse_of(damped(hessian_, Gptq::kUsualDamping))));
}

// Padding has no input, so errors are free to go there.
Gptq::Gptq(const Matrix& hessian, std::size_t group, float damping)
    : group_(index(group)),
      hessian_(damped(rotate_rows(rotate_rows(hessian, group_).transpose(), group_), damping)),
      order_(hessian_.rows()) {
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, std::greater(), [this](Index i) { return hessian_(i, i); });
  feedback_ = inverse_of(hessian_(order_, order_)).llt().matrixU();
}

// Returns each weight's level, and multiplies each row's norms by its best scale. All scales are
// tried side by side: the work has a row for each column, and a lane for each scale of each row.
Matrix Gptq::choose_levels(const Matrix& rotated, Matrix& norms,
                           const std::vector<float>& codebook) const {
  constexpr Index kBlock = 16;
  const Index rows = rotated.rows();
  const Index cols = rotated.cols();
  const Index width = rows * std::ssize(kScales);
  Matrix scaled(norms.cols(), width);
  for (Index s = 0; s < std::ssize(kScales); ++s)
    scaled.middleCols(s * rows, rows) = norms.transpose() * kScales[s];
  Matrix work(cols, width);
  std::vector<const float*> norm_of(cols);
  for (Index j = 0; j < cols; ++j) {
    work.row(j).head(rows) = rotated.col(order_[j]).transpose();
    for (Index lane = rows; lane < width; lane += rows)
      work.row(j).segment(lane, rows) = work.row(j).head(rows);
    norm_of[j] = &scaled(order_[j] / group_, 0);
  }

  Matrix tried(cols, width);
  Matrix losses = Matrix::Zero(1, width);
  for (Index first = 0; first < cols; first += kBlock) {
    const Index count = std::min(kBlock, cols - first);
    const Index later = cols - first - count;
    routines().round_block({&work(first, 0), &norm_of[first], &tried(first, 0), count, width,
                            plain(feedback_.block(first, first, count, count)), codebook.data(),
                            std::ssize(codebook)});
    for (Index j = first; j < first + count; ++j) losses += work.row(j).cwiseAbs2();
    if (later > 0)
      add_product(work.bottomRows(later),
                  transposed(feedback_.block(first, first + count, count, later)),
                  plain(work.middleRows(first, count)), -1);
  }

  Matrix levels(rows, cols);
  for (Index row = 0; row < rows; ++row) {
    Index best = row;
    for (Index lane = row; lane < width; lane += rows)
      if (losses(lane) < losses(best)) best = lane;
    norms.row(row) = scaled.col(best).transpose();
    for (Index j = 0; j < cols; ++j) levels(row, order_[j]) = tried(j, best);
  }
  return levels;
}

// With its levels fixed, a row is linear in its norms. These are the least squares under the
// Hessian.
void Gptq::refit_norms(const Matrix& rotated, const Matrix& levels, Matrix& norms) const {
  const Index groups = norms.cols();
  std::vector<Matrix> pulls;  // for each group, its levels times its rows of the Hessian
  for (Index g = 0; g < groups; ++g)
    pulls.push_back(product(plain(levels.middleCols(g * group_, group_)),
                            plain(hessian_.middleRows(g * group_, group_))));
  Matrix overlaps(groups, groups);
  Matrix targets(groups, 1);
  for (Index row = 0; row < rotated.rows(); ++row) {
    for (Index g = 0; g < groups; ++g) {
      targets(g) = pulls[g].row(row).dot(rotated.row(row));
      for (Index other = 0; other < groups; ++other)
        overlaps(g, other) = vector_kernels().dot(&pulls[g](row, other * group_),
                                                  &levels(row, other * group_), group_);
    }
    const Eigen::LLT<Matrix> factors(overlaps);
    const Matrix fitted = factors.solve(targets);
    if (factors.info() == Eigen::Success && (fitted.array() >= 0).all())
      norms.row(row) = fitted.transpose();
  }
}

void Gptq::round(const Matrix& weights, const ArchiveEditor& editor, const Tensor& tensor,
                 Index first_row) const {
  std::uint8_t* const bytes = editor.destination(tensor);
  const auto layout = kernels::CqMatrix::view(bytes, tensor.shape[0], tensor.shape[1], tensor.group,
                                              tensor.bits, editor.archive().codebooks());
  std::vector<float> codebook(layout.levels.begin(), layout.levels.begin() + (1 << layout.bits));
  std::ranges::sort(codebook);
  codebook.erase(std::unique(codebook.begin(), codebook.end()),
                 codebook.end());  // ternary has 0 twice

  const Matrix rotated = rotate_rows(weights, group_);
  Matrix norms(rotated.rows(), rotated.cols() / group_);
  for (Index i = 0; i < norms.size(); ++i)
    norms(i) = std::max(Eigen::Map<const Matrix>(&rotated(i * group_), 1, group_).norm(), 1e-12F);
  const Matrix levels = choose_levels(rotated, norms, codebook);
  refit_norms(rotated, levels, norms);
  for (Index row = 0; row < rotated.rows(); ++row)
    store_row(layout, bytes, first_row + row, &levels(row, 0), &norms(row, 0));
}

}  // namespace needle::train
