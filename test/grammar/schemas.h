// Schemas that are wholly enforced while decoding, each with texts that its grammar can write and
// texts that it cannot. Texts are separated by spaces.
#pragma once

#include <array>
#include <string_view>

namespace needle::test {

struct SchemaCase {
  std::string_view schema;
  std::string_view written;
  std::string_view refused;
};

// clang-format off
inline constexpr auto kEnforcedSchemas = std::to_array<SchemaCase>({
    {"true", R"(null true -0.0 1e-05 1E+16 12e3 "" [] {} [1,{"a":[]}] {"a":1,"b":2})",
     R"(nul 01 1. .5 +1 1e 1e999 [1,] {"a"} {"a":1,"a":2} {"a":1,"\u0061":2} 1] "a"")"},
    {R"({"type":["STRING","null"]})", R"("a" null)", "1 true"},
    {R"({"type":"dict"})", R"({} {"any":1})", "[]"},

    // Numbers
    {R"({"type":"integer"})", "0 -7 18446744073709551616 50.0 0.0",
     "1.5 0.1 1.01 1e2 1.0e2 1111111111111111111111111"},
    {R"({"$schema":"http://json-schema.org/draft-04/schema#","type":"integer"})", "1", "1.0"},
    {R"({"type":"integer","minimum":-2.5,"exclusiveMaximum":100})", "-2 0 99", "-3 100"},
    {R"({"type":"integer","minimum":3,"maximum":3})", "3", "2 4 30 -3"},
    {R"({"type":"integer","minimum":1e30})", "1000000000000000000000000000000", "999999999999"},
    {R"({"type":"integer","maximum":18446744073709551615})", "18446744073709551615",
     "18446744073709551616"},
    {R"({"type":"integer","multipleOf":7,"minimum":-20,"maximum":700})", "-14 0 7.0 700",
     "-21 8 707 1.0"},
    {R"({"type":"integer","allOf":[{"multipleOf":1.5},{"multipleOf":4}]})", "12 -24", "3 4 6"},
    {R"({"type":"number","minimum":0,"maximum":1})", "0 1 1.0 0.5 1e-05 0.10e1 0e5",
     "1.0000000000000000001 -0.1 2 1e1"},
    {R"({"type":"number","exclusiveMinimum":0,"exclusiveMaximum":0.1})", "5e-324 0.09999999999999999",
     "0 0.0 0.1 0.10 0.0999999999999999999999"},
    {R"({"type":"number","minimum":-1e20,"maximum":-1.25})", "-1.25 -1e+20 -12", "-1.249 -1.1e20 0"},
    {R"({"type":"number","minimum":1,"exclusiveMinimum":true,"maximum":2,"exclusiveMaximum":false})",
     "1.01 2", "1 2.01"},
    {R"({"type":"number","minimum":1e-40,"maximum":2e-40})", "1.5e-40", "0 1e-39"},

    // Strings
    {R"({"type":"string"})", R"("\"\\\/\b\f\n\r\t" "\u0000\u00e9\uD83D\ude00" "é😀")",
     R"("\x" "\u12" "\ud83d" "\ude00" "\ud83d\u0041")"},
    {R"({"type":"string"})", "\"\x7F\"",
     "\"\n\" \"\xC3\" \"\xC0\x80\" \"\xE0\x80\x80\" \"\xED\xA0\x80\" \"\xF4\x90\x80\x80\""},
    {R"({"type":"string","minLength":2,"maxLength":3})", R"("ab" "😀😀😀" "\ud83d\ude00\n")",
     R"("a" "😀" "\ud83d\ude00" "abcd")"},
    {R"({"type":"string","pattern":"b+c"})", R"("bc" "abbcd" "\u0062c")", R"("b" "cb")"},
    {R"({"type":"string","pattern":"^a|b$"})", R"("ax" "xb")", R"("xa" "bx" "b\n")"},
    {R"({"type":"string","pattern":"^(ab)+$","minLength":3,"maxLength":7})", R"("abab" "ababab")",
     R"("ab" "aba" "abababab")"},
    {R"({"type":"string","pattern":"^[\\w-.]{2}\\-{a}]$"})", R"("-.-{a}]")", R"("é.-{a}]")"},
    {R"({"type":"string","pattern":"(?i)^[^b]é\\ud83d\\ude00X$"})", R"("aé😀x")", R"("Bé😀x")"},
    {R"({"type":"string","pattern":"^\\p{Lu}\\P{Letter}\\s$"})", R"("É1\u00a0")", R"("é1\t" "ÉÉ\t")"},
    {R"({"type":"string","pattern":"^\\pL[\\PN]\\pa$"})", R"("é-pa")", R"("pLPpa" "é1pa")"},
    {R"({"type":"string","pattern":"^\\p{Graph}[\\p{Alnum}\\p{Blank}]\\P{Punct}$"})", R"("~\ta" "a11")",
     R"("é11" "a-1" "a1_")"},
    {R"({"type":"string","pattern":"^.$"})", R"("😀")", R"("\n" "\u2028")"},
    {R"({"type":"string","format":"date"})", R"("2024-02-29" "2000-02-29" "2023-12-31")",
     R"("2023-04-31" "2023-02-29" "1900-02-29" "2023-13-01")"},
    {R"({"type":"string","format":"time"})", R"("23:59:59.5+01:00" "00:00:00z")",
     R"("24:00:00Z" "12:00:00")"},
    {R"({"type":"string","format":"date-time","pattern":"^2025.*Z$","maxLength":20})",
     R"("2025-06-30T12:00:00Z")", R"("2024-06-30T12:00:00Z" "2025-06-30T12:00:00.5Z")"},
    {R"({"type":"string","format":"duration"})", R"("P1Y2M3DT4H" "P2W")", R"("P" "PT" "P1H")"},
    {R"({"type":"string","format":"email"})", R"("a.b+c@d.org" "a@[IPv6:::1]")",
     R"("a..b@c" "a@" "a@-b")"},
    {R"({"type":"string","format":"uuid"})", R"("2EB8AA08-aa98-11ea-b4aa-73b441d16380")", R"("2eb8")"},
    {R"({"type":"string","format":"uri"})", R"("https://u@[::1]:80/a%20?b#c" "urn:a:b")",
     R"("/a" "http://a/%2" "http://a:b")"},
    {R"({"type":"string","format":"ipv4"})", R"("255.0.10.199")", R"("256.0.0.1" "01.0.0.1")"},
    {R"({"type":"string","format":"ipv6"})", R"("::" "1::8" "1:2:3:4:5:6:7:8" "::ffff:1.2.3.4")",
     R"("1::2::3" "1:2:3:4:5:6:7" "1:2:3:4::5:6:7:8")"},
    {R"({"type":"string","format":"hostname"})", R"("a-1.example")", R"("-a" "a-" "a..b" "a_b")"},
    {R"({"type":"string","format":"colour"})", R"("anything")", "1"},

    // Listed values
    {R"({"enum":["on","one","é/","",2,0.5,null,[1,"a"],{"a":1,"b":[]}]})",
     R"("on" "one" "\u00e9\/" "" 2 0.50 null [1,"a"] {"b":[],"a":1})", R"("o" 20 [1] {"a":1} true)"},
    {R"({"type":"string","enum":["a","bb",1],"minLength":2})", R"("bb")", R"("a" 1)"},
    {R"({"type":"number","enum":[1,2],"not":{"const":2}})", "1 1.0", "2"},

    // Arrays
    {R"({"type":"array","items":{"type":"integer"},"minItems":1,"maxItems":2})", "[1] [1,2]",
     "[] [1,2,3] [null]"},
    {R"({"type":"array","prefixItems":[{"const":1},{"type":"null"}],"items":false})",
     "[] [1] [1,null]", "[null] [1,null,1]"},
    {R"({"type":"array","items":[{"const":1}],"additionalItems":{"const":2}})", "[1,2,2]", "[1,1]"},
    {R"({"type":"array","items":{"enum":["a","ab",1,true]},"uniqueItems":true,"minItems":4})",
     R"(["ab",1,"a",true])", R"(["a","a",1,true] ["a",1,true])"},
    {R"({"type":"array","items":{"type":"integer","minimum":-1,"maximum":11},"uniqueItems":true})",
     "[1,10,11,0,-1]", "[1,1] [0,-0]"},
    {R"({"type":"array","items":{"type":["number","string"]},"uniqueItems":true})",
     R"([1,"1",1.5] ["a","ab",""])", R"([1,1.0] [10,1e1] ["a","\u0061"])"},
    {R"({"type":"array","items":{"type":"string","pattern":"^[ab]{1,2}$"},"uniqueItems":true,
         "minItems":6})", R"(["a","b","aa","ab","ba","bb"])", R"(["a","b","aa","ab","ba","ba"])"},

    // Objects
    {R"({"type":"object","properties":{"a":{"type":"integer"},"ab":{},"é":{},"no":false},
         "required":["a","z"]})", R"({"a":1,"z":[]} {"z":1,"\u00e9":2,"ab":3,"a":4})",
     R"({"a":1} {"a":1,"z":1,"a":1} {"a":1,"z":1,"other":1} {"a":1,"z":1,"no":1})"},
    {R"({"type":"object","properties":{}})", "{}", R"({"a":1})"},
    {R"({"type":"object","properties":{"a":{"required":true}}})", R"({"a":1})", "{}"},
    {R"({"type":"object","properties":{"a":{"const":1}},"additionalProperties":{"type":"null"}})",
     R"({"a":1,"ab":null,"":null})", R"({"a":null} {"b":1} {"b":null,"b":null})"},
    {R"({"type":"object","properties":{"xa":{"minimum":5}},
         "patternProperties":{"^x":{"type":"integer"},"y$":{"maximum":1}}})",
     R"({"xa":5,"xb":9,"xy":1,"y":"s"})", R"({"xa":5.5} {"xy":2} {"z":1})"},
    {R"({"type":"object","propertyNames":{"pattern":"^[ab]+$","maxLength":2},"minProperties":5})",
     R"({"a":1,"b":1,"aa":1,"ab":1,"bb":1})", R"({"a":1} {"a":1,"b":1,"aa":1,"ab":1,"bbb":1})"},
    {R"({"type":"object","properties":{"a":{},"b":{},"c":{}},"required":["c"],"maxProperties":2})",
     R"({"a":1,"c":1} {"c":1,"b":1})", R"({"a":1,"b":1,"c":1})"},

    // References and combinations
    {R"({"type":"object","properties":{"next":{"$ref":"#"}}})", R"({"next":{"next":{}}})",
     R"({"next":1})"},
    {R"({"type":"object","properties":{"a":{"$ref":"#/$defs/endless"},"b":{}},"$defs":{"endless":
         {"type":"object","properties":{"x":{"$ref":"#/$defs/endless"}},"required":["x"]}}})",
     R"({"b":1})", R"({"a":{}})"},
    {R"({"$ref":"#/$defs/a~1b%20c","maximum":5,"$defs":{"a/b c":{"type":"integer"}}})", "5", "6"},
    {R"({"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#/definitions/a","maximum":5,
         "definitions":{"a":{"type":"integer"}}})", "6", "null"},
    {R"({"$schema":"https://json-schema.org/draft-07/schema","$ref":"#/definitions/a","maximum":5,
         "definitions":{"a":{"type":"integer"}}})", "5", "6"},
    {R"({"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#/definitions/a",
         "properties":{"b":{}},"definitions":{"a":{"type":"object","properties":{"a":{"const":1}}}}})",
     R"({"a":1,"b":2})", R"({"a":2})"},
    {R"({"$schema":"http://json-schema.org/draft-04/schema#","id":"http://a/root","type":"array",
         "items":{"id":"item","allOf":[{"$ref":"#/definitions/n"},{"$ref":"root#one"}]},
         "definitions":{"n":{"type":"integer"},"m":{"id":"#one","minimum":1}}})", "[1]", "[0] [null]"},
    {R"({"type":"object","allOf":[{"properties":{"a":{"minimum":1}}},
                                  {"properties":{"a":{"type":"integer"},"b":{}}}]})",
     R"({"a":1,"b":2})", R"({"a":0} {"c":1})"},
    {R"({"type":"object","properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]})",
     R"({"a":1} {"b":1,"a":1})", "{}"},
    {R"({"type":"object","anyOf":[{"properties":{"a":{}},"required":["a"]},
                                  {"properties":{"b":{}},"required":["b"]}]})",
     R"({"a":1,"b":1})", R"({} {"a":1,"c":1})"},
    {R"({"type":"object","required":["kind"],
         "oneOf":[{"properties":{"kind":{"const":"a"},"v":{"type":"integer"}}},
                  {"properties":{"kind":{"const":"b"},"v":{"type":"string"},"w":{}}}]})",
     R"({"v":1,"kind":"a"} {"v":"","w":1,"kind":"b"})", R"({"v":1,"kind":"b"} {"kind":"a","w":1})"},
    {R"({"anyOf":[{"type":"array","items":{"type":"integer"},"uniqueItems":true},
                  {"type":"array","items":{"type":"number"},"maxItems":2}]})",
     "[1,1] [1,2,3] [1.5,1]", "[1,1,2] [1.5,2,3]"},
    {R"({"$schema":"http://json-schema.org/draft-03/schema#","properties":{"a":{}},
         "extends":{"properties":{"b":{"required":true}},"extends":[{"type":"object"}]}})",
     R"({"a":1,"b":1})", R"({"a":1} 1)"},
    {R"({"type":"integer","extends":"base.json","divisibleBy":2})", "1", "null"},
    {R"({"type":"array","items":{"anyOf":[{"$ref":"#/"},{"$ref":"#definitions/n"}]},
         "definitions":{"n":{"type":"null"}}})", "[null,[null]]", "[1] [[1]]"},
    {R"({"anyOf":[{"not":{}},{"type":"null"}]})", "null", "1"},
});
// clang-format on

}  // namespace needle::test
