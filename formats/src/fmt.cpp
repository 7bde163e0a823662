// The compiled part of fmt. Distributions ship it only as a shared library, which the program and
// the C libraries must not need, and as a header it would be compiled again in every unit.
#include <fmt/format-inl.h>

// What fmt's own format.cc instantiates. The classes are in `detail` or not, by fmt's version.
FMT_BEGIN_NAMESPACE
using namespace detail;  // NOLINT(google-build-using-namespace)

template locale_ref::locale_ref(const std::locale&);
template std::locale locale_ref::get<std::locale>() const;
template dragonbox::decimal_fp<float> detail::dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> detail::dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> detail::thousands_sep_impl(locale_ref);
template char detail::decimal_point_impl(locale_ref);

FMT_END_NAMESPACE
