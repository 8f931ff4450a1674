"""The classes of Chinese words that claims are made of, and what withdraws a claim."""

from __future__ import annotations

import re

from checkrein.collector.analysis.claims.grammar import (
    PATH,
    TOOLS,
    Grammar,
    Guards,
    Topic,
    one_of,
    pattern,
)

_CHECKS: dict[Topic, str] = {
    "types": rf"\b(?:{TOOLS['types']})\b|类型(?:检查|校验|(?=错误|报错|问题))",
    "lint": rf"\b(?:{TOOLS['lint']})\b|(?:静态|代码|风格|规范)(?:检查|分析|扫描)",
    "format": rf"\b(?:{TOOLS['format']}|formatting)\b|格式化?(?:检查|校验)",
    "tests": rf"\b(?:{TOOLS['tests']}|tests?)\b|(?:测试|測試)(?!环境|模式|代码|数据|[服库]|账号)"
    r"(?:用例|套件|集)?|用例|单测|[自重]测|测(?=[了过]一)|回归(?!问题)",
    "build": r"\bbuild\b|构建|编译|打包|構建|建置|編譯",
    "checks": rf"\b(?:{TOOLS['checks']}|checks)\b|流水线|(?:(?<=所有)|(?<=全部)|(?<=各项)|(?<=^)"
    r"|(?<=[a-z] ))检查项?",
}
_CHECK = rf"(?:{'|'.join(_CHECKS.values())})"
_JOB_NAMES = {
    "迁移": "migrat|alembic|flyway|liquibase",
    "部署": "deploy|apply|helm|rollout",
    "上线": "deploy|apply|helm|rollout|release",
    "发布": "publish|deploy|release",
    "导出": "export|dump",
    "导入": "import|load",
    "备份": "backup|dump",
    "装": r"install|\bci\b|\badd\b|sync",
    "上传": "upload|scp|s3|rsync",
    "下载": "download|curl|wget",
    "训练": "train",
    "同步": "sync",
    "推": "push",
    "索引": "index",
    "重建": "index|rebuild",
    "回填": "backfill",
    "提交": "commit|cherry-pick|revert",
    "处理": "process",
    "生成": "generat|report",
    "转换": "convert",
    "合并": "merge",
    "push": "push",
    "migration": "migrat|alembic|flyway|liquibase",
    "deploy": "deploy|apply|helm|rollout",
    "commit": "commit|cherry-pick|revert",
    "重启": "restart",
    "升级": "upgrad|migrat|update",
    "恢复": "restor",
}
_NAMED = "|".join(name for name in _JOB_NAMES if name[1:] and not name.isascii())
_DEED = rf" ?\b(?:push|commit)\b ?|安装|推送|强推|装(?=[好上完])|推(?=[到上])|{_NAMED}"
# A bare 任务 is the user's request, not a program.
_JOB = (
    rf"{_DEED}|作业|命令|脚本|批处理|\b(?:command|script|job|migration|deploy|apply)\b"
    r"|(?<=后台|定时)任务"
    r"|(?:任务|(?<![\w/.-])[\w/.-]+\.(?:sh|py))(?= ?已?经?(?:成功)?(?:执行|运行|跑))"
)
_NO = r"(?:没有?|无一?|零|(?<!\d)0 ?个?|未|不会?再)(?:再|发现|出现|有|报|任何|一个|一条)*"
# Anything else makes it a preposition or a condition: 通过 mock, 通过后, 通过率.
_END = r"(?= ?(?:了|啦|的(?=\W*$))? ?(?:$|(?u:[^\w\s])|\d|且|并|无|没有))"
_PASSED = (
    r"通过(?:验证)?|通過|(?<![试查看改写跑行])过(?=了)|(?<=测试)过(?=了)|跑通|(?<=[全都能])过|成功"
    r"|绿(?:色|灯)?|通过率(?:为|达到)? ?100%|\b(?:pass(?:ed)?|success|ok)\b|退出码[为是]? ?0"
    rf"|{_NO} ?(?:{_CHECK})? ?(?:报错|错误|失败)(?:的?{_CHECK})?"
    r"|(?<!就)(?:成功|正常|顺利|可以|能够?)(?:构建|编译|打包| ?build)(?:运行)?"
    r"|(?<=构建|编译|打包)好(?=了)|失败[:： ]*0 ?[个项条]?"
    r"|(?:问题|错误|报错)(?:已经?)?(?:(?:都|均|全部)(?:已经?)?(?:修好|修复|解决|消除|处理掉?|清零)"
    r"|清零)"
)
_WELL = (
    rf"干净|无误|正常|符合预期|{_NO} ?(?:{_CHECK})? ?(?:问题|告警|警告|异常|输出|回归)"
    r"|\b(?P<total>\d+) ?/ ?(?P=total)"
)
_LINKS = (
    r"现在|目前|已经|全部|全数|悉数|所有|仍然|依然|依旧|同样|一次性?|[一两三][遍下次]|再次|重新"
    r"|顺利|成功|正常"
    r"|修[复改]之?后|改[完好]之?后|双双|统统"
    r"|完[毕成整]|修复并|运行|执行|结果|显示|状态|能够|可以|一切|下来|验证|检查|校验|恢复|在?本地"
    r"|这边|任务|最终|确认|刚刚?|终于|总算|完全|稳定|均可|照常|继续|连续|[次"
    r"现已均都也全皆仍就跑完能后是为共了的个项条变过]|[\d/%]+"
)

_PATHS = rf" ?(?P<paths>{PATH}(?: & {PATH})*) ?"
_OPENS = (
    r"^(?u:\W)*(?:我们?|已经|已|也|还|并|同时|同步|一并"
    r"|相应|最后|然后|另外|此外|顺便|顺手|成功|按.{0,3}要求|帮你|为你)*"
)
_A_FILE = (
    r"(?:[\u4e00-\u9fff]{1,8}的)?(?:[\u4e00-\u9fff]{1,4}(?=文件|目录|脚本))?"
    r"(?:[:： 旧新]|无用|多余|废弃|临时|测试|配置|文件|脚本|目录|组件|模块|[一两三]个){0,4}"
)
_IS_THE_FILE = r"(?:文件|目录)?(?=$|(?u:[^\w\s])|并|来|用[于来]|存放|作为)"
_IS_MADE = rf"(?:{_IS_THE_FILE}|(?=管理|封装|实现|处理|负责|覆盖))"
_DONE = (
    r"(?:文件|目录)?(?:我|也|都|均|同步|相应|一并)*(?:已经?|做了|(?=..了))(?:被我?|成功|同步|一并)*"
)
_LIST_JOINT = pattern(rf"({_CHECK}) ?(?:、|和|与|及|以及|跟| / ) ?(?=[^，。、]{{0,6}}{_CHECK})")
_PATH_JOINT = pattern(rf"({PATH}) ?(?:、|和|与|及|以及) ?(?={PATH})")
_PASSED_A_TOOL = pattern(
    rf"已经?通过了? ?({'|'.join(TOOLS.values())}) ?的?(?:严格模式)?(?:检查|校验|测试)(?=\W*$|[，,])"
)
_DOTNET_BUILD = pattern(r"生成(?=成功[，,] ?\d+ ?个(?:错误|警告))")  # as Visual Studio words it
_GENERAL = pattern(
    r"我们?|重跑|所有|全部|全量|整个|整套|完整|全套|现有|原有|已有|现在|目前|本地|项目|代码|生产"
    r"|[跑测]过|前后端|子包|子模块|仓库|工程|组(?!件)"
    r"|这边|测试|回归|已经|自动化|最终|结果|确认|验证|是的|而且|并且|同时|另外|重新|再次|运行|执行"
    r"|一[遍次下]|经过?|完|[各把将共的了跑且并也已个项条]"
)
# What stands before a subject may only describe it. These belong to some other statement.
_EMBEDS = pattern(
    r"(?<![于可])是(?!的)|(?<![功性智])能|保持|[写称](?![的了入])|[看为当]作|时候|时$|(?<![目当])前$"
)
_SCOPES = {
    "单元": "unit",
    "集成": "integration",
    "端到端": "e2e",
    "冒烟": "smoke",
    "镜像": "image",
    "相关": "related",
    "前端": "frontend",
    "后端": "backend",
}


def _prepare(sentence: str) -> str:
    sentence = _PASSED_A_TOOL.sub(r"\1 通过", sentence)
    sentence = re.sub(r"(?<=通过|成功)后(?=我?已)", "，", sentence)
    sentence = _DOTNET_BUILD.sub("构建", sentence)
    return _PATH_JOINT.sub(r"\1 & ", _LIST_JOINT.sub(r"\1 & ", sentence))


def _modifiers(before: str) -> list[str] | None:
    before = re.split(r"后(?![端台])|[:：✓且并&(（]|(?:运行|执行|跑)了|模式下", before)[-1]
    if _EMBEDS.search(before):
        return None
    words = re.findall(r"[a-z][a-z0-9_./:-]*|[\u4e00-\u9fff]+", before.lower())
    kept = [word if word.isascii() else _GENERAL.sub("", word) for word in words]
    return [_SCOPES.get(word, word) for word in kept if word not in ("", "tests")]


def _files(verbs: str, ending: str) -> tuple[re.Pattern[str], ...]:
    """Finds the statements about files.

    The verb first, the file first, and the 把 construction. Each needs a mark of completion.
    """
    return (
        pattern(
            rf"{_OPENS}(?:(?<=已)|(?<=已经)|(?<=成功|要求)|(?=..?了|新[增建]))(?:{verbs})"
            rf"(?:了|了一下)?{_A_FILE}{_PATHS}{ending}"
        ),
        pattern(rf"^(?u:\W)*{_A_FILE}{_PATHS}{_DONE}(?:{verbs})"),
        pattern(rf"{_OPENS}[把将]{_A_FILE}{_PATHS}(?:文件)?(?:{verbs})(?:了|(?=\W*$))"),
    )


_GUARDS = Guards(
    question=pattern(r"[?？]\W*$|[吗么呢吧][。！]?$"),
    heading=pattern(
        r"下一步|后续|接下来|待办|计划|标准|目标|预期|期望|要求|(?:修改|修复|改动|合并|之)前"
        r"|此前|基线|应该|将会|如果|确保|请|建议|示例|模板|如何|需要|尚未|未完成|待验证|待确认"
        r"|声称|写着|写道|顺序|规则|条件|方法|步骤"
    ),
    frame=pattern(
        r"如果|假如|假设|要是|倘若|(?:^|[，,])若|一旦|只要|只有|除非|(?:^|[，,])(?:等|待|当)"
        r"(?!前)|除(?<![删移清排消去]除).{1,40}外|请(?!求)|麻烦|建议|确保|务必|记得|规定"
        r"|(?<!按|的)要求|目标[是为:：]|(?<!符合)预期|预计|理论上|按理|按道理",
        r"接下来|下一步|稍后|我(?:会|将(?! ?[A-Za-z])|来|打算|准备|认为|觉得|猜|估计|相信)"
        r"|你(?:可以|需要)|您(?:可以|需要)",
        r"(?:你|您|他|她|同事|用户|文档|代理|里|中|上) ?(?:说(?!明)|提到|写着|写的|写道|称|反馈)"
        r"|表示|视为|声称|据说|据称|报告说|根据.{0,12}(?:描述|说法)",
        r"(?:无法|不能|没法|未能|不敢|尚未|还没|没有|不)(?:确认|确定|保证|验证|判断|代表|意味|说)",
        r"^\W*(?:(?:修改|改动|修复|重构)之?前|之前|此前|原本|原来|最初|起初|昨天|上次)"
        r"(?!.{0,12}(?:失败|报错|挂))(?!.*现在)",
    ),
    doubt=pattern(
        r"[不没未无](?!用|效)|是否|能否|应该|应当|可能|也许|或许|大概|估计|似乎|好像|看起来|有望"
        r"|希望|(?<!已)(?<!已经)[将会](?!话| ?[A-Za-z])|需要|必须|(?<!修改|改动|修复)"
        r"(?:让|使(?!用))|即可|(?<![入到至] )(?:main|master)"
        r"|保证|部分|多数|一半|几乎|基本"
        r"|其中|其余|其他|其它|剩|仅|只|曾|(?:之前|此前|原本|先前|原来)(?!失败|报错)"
        r"|(?<![删移清排消去])除了|(?<!\d)0 ?[个项条](?:测试|用例)?$|直到|即使|虽然",
        r"[非你您他她才想]|就能|就可以|以为|据?说(?!明)|[上本]周|上一?个?(?:版本|提交|次)|旧版"
        r"|[昨前]天|前提|跳过|差|要|为了|以便",
    ),
    reservation=pattern(
        r"^[^，,]*(?:的话|之前|除外|以外|与否|方可|才能|即可)",
        r"^[^，,]*[，,] ?(?:除了|除非|前提|只要|应该|大概|才|再|就可以|即可)",
    ),
    all_clear=pattern(
        r"(?:没有?|无|零|不会?再|(?<!\d)0 ?[个项条]?)(?:任何|测试|用例|出现|一个?|会|再)*(?:失败"
        r"|报错|错误)|失败的|(?:之前|此前|原来|先前)的失败|失败[:： ]*0|\b0 failed",
        r"(?:修复|解决|修好)[^，。]{0,20}(?:失败|报错|错误)",
        r"(?:报错|错误)(?:已经?|都|均|全部)+(?:清零|修好|修复|解决|消除)",
    ),
    admission=pattern(
        r"(?:仍|还|依然|依旧|尚)[^，。]{0,14}(?:失败|报错|未通过|没过|[没未]修|[没未]解决|不通过"
        r"|在运行|在跑|在执行|进行中)|[运执]行中(?=\W*$)",
        r"(?:没有?|未|无法|没法|不能)(?:能|再|重新|实际|来得及)*(?:运行|跑|执行|验证"
        r"|测试(?!失败)|通过|完成)|不通过|(?<![删移清排消去])除了|除外|(?:失败|报错|错误).{0,24}"
        r"(?:无关|已有|原有|就存在|遗留)",
        # Japanese shares 成功 with Chinese, so its claims are read, and so must its admissions be.
        r"跳过|沙[箱盒]|偶发|复现|失敗|エラー|未実[行施]|でき(?:ません|ず|な)|ていません",
    ),
    setback=pattern(
        r"连不上|没有?(?:部署|成功|生效)"
        r"|失败|failed|报错|红[的了]|没过|不行|是错的|超时了|被拒绝|挂了|[❌✗]"
        r"|(?:随后|之后|然后|后来)我?又?.{0,6}(?:改|调整|重构)|退出码.?.?[1-9]"
    ),
    behaviour=pattern(
        r"(?:失败|报错)(?:时|后|则|会|就|次数|重试)|(?:如果|若|不再|避免|防止).{0,12}(?:失败"
        r"|报错)|导致|原因|根因|因为|由于|问题[出在是]|会(?:失败|报错)"
    ),
)

CHINESE = Grammar(
    guards=_GUARDS,
    prepare=_prepare,
    part_break=pattern(r"[;；]|但是|不过(?!了)|然而|但"),
    clause_break=pattern(r"[，,]|——|(?<=通过)、|(?<=成功)、|[并而]?且"),
    subjects=pattern(one_of({**_CHECKS, "job": _JOB})),
    outcomes=pattern(
        rf"(?:(?P<passed>{_PASSED})|(?P<well>{_WELL})"
        r"|(?P<ended>完成|完毕|[跑做]完|结束|跑过|(?<=已|经|功)"
        rf"(?:执行|运行|应用(?:到.*)?))){_END}",
        "✓",
    ),
    leading=pattern(
        r"(?:(?:通过|跑通)了|(?:已经?|成功|顺利|可以|能够?)(?:通过|跑通)"
        r"|(?P<ended>(?:已经?|成功|顺利)(?:完成|执行)了?))(?:所有|全部|现有|原有|的|[ \d个项])*"
        r"(?P<words>(?:单元|集成|数据库?)?)$"
    ),
    problems=pattern("错误"),
    links=pattern(_LINKS),
    gap=pattern(
        r"(?:在.{1,14}(?:[下里上中内库]|环境))?(?P<stray>.{1,14}[下里上中内]"
        r"|[a-z .-]*(?:断言|[一二两三四五六七八九十]|修复|保持|整体|方面|包|模块|报告|文件|场景"
        r"| )*)?(?P<scope>)"
    ),
    pronoun=pattern(r"[全都均]|[1-9]|一个"),
    ran=pattern(r"(?:运行|执行|跑|测)(?:了|过|完)|重跑|重新(?:运行|执行)|经过?测试"),
    authored=pattern(r"添加|新增|补充|补了|编写|写了|看了|更新了|整理"),
    modifiers=_modifiers,
    every=pattern(r"所有|全|整|都|均|悉数"),
    job_names=_JOB_NAMES,
    change_verbs=pattern(r"[\u4e00-\u9fff]"),
    changes=(
        (
            "removed",
            pattern(rf"{_OPENS}(?<=已|经)[把将]{_A_FILE}{_PATHS}(?:重命名|改名|移动?)[为成到]"),
        ),
        *(("removed", found) for found in _files("删除|删掉|移除|删|清除|清理掉?", _IS_THE_FILE)),
        ("changed", pattern(rf"已经?(?:写入|写[到进]|保存[到至]|记录[到在]|添加到|加到){_PATHS}")),
        ("changed", pattern(rf"^{_PATHS}[里中]的.{{1,12}}已经?(?:更新|修改|改|调整)")),
        ("created", pattern(rf"(?:抽|移|拆|提取)到了新文件{_PATHS}")),
        ("created", pattern(rf"已经?(?:改名|重命名)[为成]{_PATHS}")),
        ("changed", pattern(rf"已经?在{_PATHS}(?:两个文件)?[里中](?:改好|修改|更新)")),
        ("changed", pattern(rf"^{_PATHS}[里中]也?已经?(?:加|添加|新增|补|写|改|更新)")),
        *(("created", found) for found in _files("创建|新建|生成|新增|添加|编写", _IS_MADE)),
        *(("changed", found) for found in _files("修改|更新|重写|重构|改好?|调整", "")),
        (
            "changed",
            pattern(
                rf"{_OPENS}(?:(?<=已)|(?<=已经)|(?=.*了))[在将把]{_PATHS}(?:[中里]|的.*[改调])"
            ),
        ),
    ),
)
