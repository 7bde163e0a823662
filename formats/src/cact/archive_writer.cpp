#include "needle/formats/cact/archive_writer.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "needle/formats/cact/header.h"

namespace needle {
namespace {

DirectoryRecord record_of(const Tensor& tensor, std::size_t size) {
  DirectoryRecord record{.dtype = static_cast<std::uint8_t>(tensor.dtype),
                         .ndim = static_cast<std::uint8_t>(tensor.shape.size()),
                         .offset = tensor.offset,
                         .nbytes = size,
                         .group = static_cast<std::uint32_t>(tensor.group),
                         .bits = static_cast<std::uint32_t>(tensor.bits)};
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
    record.shape[axis] = static_cast<std::uint32_t>(tensor.shape[axis]);
  return record;
}

std::size_t size_of(const Tensor& tensor) {
  return tensor.dtype == Dtype::raw ? tensor.bytes.size() : tensor.implied_size();
}

}  // namespace

ArchiveWriter::ArchiveWriter(const Geometry& geometry, std::span<const float> codebooks,
                             std::vector<Tensor> tensors)
    : tensors_(std::move(tensors)) {
  Bytes front;
  append_header(front, {geometry, tensors_.size()});
  append_bytes(front, bytes_of(codebooks));
  std::size_t end = front.size() + tensors_.size() * sizeof(DirectoryRecord);
  for (Tensor& tensor : tensors_) {
    tensor.offset = (end + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment;
    end = tensor.offset + size_of(tensor);
    append_value(front, record_of(tensor, size_of(tensor)));
  }

  // Unlike a vector's, these zeros cost nothing until the thread that fills a page touches it.
  start_ = static_cast<std::uint8_t*>(std::calloc(end, 1));
  if (start_ == nullptr) throw std::bad_alloc();
  blob_ = {{start_, end}, std::shared_ptr<void>(start_, std::free)};

  std::ranges::copy(front, start_);
  for (Tensor& tensor : tensors_) {
    if (tensor.dtype == Dtype::raw) std::ranges::copy(tensor.bytes, destination(tensor));
    tensor.bytes = blob_.bytes.subspan(tensor.offset, size_of(tensor));
  }
}

}  // namespace needle
